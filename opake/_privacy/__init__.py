"""What the mechanisms of private training share."""

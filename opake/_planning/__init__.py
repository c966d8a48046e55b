"""From a caller's arguments to a checked plan, and from a plan to values."""

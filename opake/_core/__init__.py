"""The lowest layer: keys, types, checks, the formula language and the request."""

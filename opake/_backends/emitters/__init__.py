"""Turns a recorded formula into code. The build runs the C emitters, so they need no extension."""

"""The work that follows writes, off the request path."""

"""Where things are kept: the source of truth, and Redis in front of it."""

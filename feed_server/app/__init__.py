"""Settings, and the one place where objects are built and joined."""

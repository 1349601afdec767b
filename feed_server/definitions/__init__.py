"""The user's own feeds, as they are declared and stored."""

"""Posts and ties, from a call to the store."""

"""Talking to Redis, knowing when to believe it, and running one of our own."""

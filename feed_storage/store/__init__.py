"""The source of truth. Everything in Redis can be rebuilt from it."""

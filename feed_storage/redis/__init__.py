"""The Redis client, its checks for stale data, and the private Redis of a data directory."""

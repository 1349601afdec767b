"""What viewers do with posts."""

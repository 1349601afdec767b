"""What could be shown."""

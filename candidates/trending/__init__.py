"""What many accounts are taking up at once."""

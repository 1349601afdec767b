"""What is known about posts and people."""

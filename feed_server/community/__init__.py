"""What accounts write and do: posts, ties, events and profiles."""

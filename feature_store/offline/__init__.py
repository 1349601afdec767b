"""Features as they stood in the past, for training."""

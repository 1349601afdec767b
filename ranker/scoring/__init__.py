"""From feature values to scores."""

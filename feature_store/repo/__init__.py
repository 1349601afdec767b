"""The Feast definitions of the built-in features, and nothing else."""

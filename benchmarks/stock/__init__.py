"""The baselines: each library on its own, used in the best ordinary way."""

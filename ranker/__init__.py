"""Ranking models: training, evaluation, the registry, scoring and serving."""

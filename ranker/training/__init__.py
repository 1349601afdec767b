"""From what viewers did to a model version."""

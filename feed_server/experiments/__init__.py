"""A/B experiments: who gets which variant, what followed, and what can be concluded."""

"""Writing posts, and reading them outside of feeds."""

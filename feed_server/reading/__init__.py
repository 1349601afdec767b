"""Feeds, posts and lists, as one viewer may see them."""

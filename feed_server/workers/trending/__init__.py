"""Trending hashtags and posts: counted by workers, and checked for each viewer."""

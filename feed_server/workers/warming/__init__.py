"""Rebuilding evicted feeds just before their viewers usually return."""

"""Serving feeds, and explaining them."""

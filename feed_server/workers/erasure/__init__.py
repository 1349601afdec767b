"""Erases deleted accounts."""

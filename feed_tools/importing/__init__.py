"""Bringing a community in from files."""

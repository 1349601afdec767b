"""Profiles, moderation, and leaving."""

"""Measurements of homefeed, each beside its baseline in one run."""

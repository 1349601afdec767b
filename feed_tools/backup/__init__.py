"""Backups: everything that users stored, in one file that either store can take."""

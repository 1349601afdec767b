"""The cursors of every paged call."""

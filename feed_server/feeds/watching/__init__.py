"""The count of new posts, for clients that wait for it."""

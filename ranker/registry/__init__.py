"""The model versions that exist, and which of them is live."""

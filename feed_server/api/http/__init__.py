"""The API as HTTP and JSON, derived from the protos' descriptors and served by the same handlers."""

"""Who may make which call. Both protocols pass every call through one `Gate`."""

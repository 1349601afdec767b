"""From an uploaded image to its renditions. The server imports only `pool`; the rest runs in child processes."""

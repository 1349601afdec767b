"""Generated communities. Nothing here knows the inside of the server."""

"""How calls reach the server: gRPC, HTTP, who may call what, and the console."""

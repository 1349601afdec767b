"""gRPC handlers: each validates, calls one thing and converts."""

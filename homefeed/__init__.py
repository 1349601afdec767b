"""The typed client, and the stubs that are generated from the protos."""

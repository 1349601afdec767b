"""What people run against homefeed: the command, import, backup and generated traffic."""

"""`python -m feed_server` is the `homefeed` command."""

from feed_server.cli import main

main()

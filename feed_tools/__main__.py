"""`python -m feed_tools` is the `homefeed` command."""

from feed_tools.cli import main

main()

"""The `homefeed` command. Each module here has a Typer `app`, and imports heavy libraries only inside commands."""

import sys
from importlib import import_module
from pkgutil import iter_modules

import typer

from feed_storage.errors import FeedError
from feed_tools.cli.running import err


def build() -> typer.Typer:
    root = typer.Typer(help="A ranked home feed.", no_args_is_help=True, pretty_exceptions_enable=False)
    for module in iter_modules(__path__):
        if commands := getattr(import_module(f"{__name__}.{module.name}"), "app", None):
            root.add_typer(commands)
    return root


def main() -> None:
    try:
        build()()
    except FeedError as error:
        err.print(f"error: {error}", soft_wrap=True)
        sys.exit(1)

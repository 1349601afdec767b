"""The `homefeed` command. Each module here has a Typer `app`, and imports heavy libraries only inside commands."""

import sys
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from feed_storage.errors import FeedError
from feed_tools.cli.running import err

# The sections of `--help`, which are also those of docs/reference/reference.md.
SECTIONS = {
    "Run": "serve worker ranker status demo",
    "Feeds": "feed explain feeds",
    "Act as an account": "post delete like follow unfollow block unblock mute unmute preferences",
    "Ranking": "train evaluate training-set model features experiment",
    "Moderate": "take-down restore-post account hashtag",
    "Administer": "import backup restore store key rotate-cursor-key dead-letters",
    "Generate traffic": "simulate bench",
}


class _SectionedGroup(TyperGroup):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        for section, names in SECTIONS.items():
            for name in names.split():
                # Help lists commands in the order in which they were added.
                command = self.commands[name] = self.commands.pop(name)
                assert isinstance(command, TyperCommand | TyperGroup)
                command.rich_help_panel = section


def build() -> typer.Typer:
    root = typer.Typer(
        cls=_SectionedGroup, help="A ranked home feed.", no_args_is_help=True, pretty_exceptions_enable=False
    )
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

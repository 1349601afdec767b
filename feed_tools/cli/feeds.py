"""`homefeed feeds ...`: the user's own feeds."""

import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from feed_tools.cli.feed import as_dict
from feed_tools.cli.running import Json, out, print_json, with_core
from feed_tools.cli.tables import table

if TYPE_CHECKING:
    from feed_server.definitions.feed_admin import FeedAdmin

T = TypeVar("T")

app, group = typer.Typer(), typer.Typer(help="Define feeds of your own.", no_args_is_help=True)
app.add_typer(group, name="feeds")

Name = Annotated[str, typer.Argument(help="The feed.")]


@group.command()
def apply(file: Annotated[Path, typer.Argument(help="The feed, in TOML.")], as_json: Json = False) -> None:
    """Add a feed, or replace the one of the same name. Every server follows within 5 s."""
    from feed_server.api.grpc.admin import summary_message
    from feed_server.toml_files import read_text

    text = read_text(file)
    feed, has_replaced = _with_admin(lambda admin: admin.apply(text))
    if as_json:
        return print_json({"feed": as_dict(summary_message(feed)), "replaced": has_replaced})
    done = "Replaced" if has_replaced else "Added"
    return out.print(f"{done} {feed.name}. Try it with: homefeed feed VIEWER --feed {feed.name}", soft_wrap=True)


@group.command("list")
def list_feeds(as_json: Json = False) -> None:
    """Show the built-in feeds and your own."""
    from feed_server.api.grpc.admin import summary_message

    feeds = [summary_message(feed) for feed in _with_admin(lambda admin: admin.all())]
    if as_json:
        return print_json([as_dict(feed) for feed in feeds])
    rows = [
        (feed.name, ", ".join(feed.sources), "built in" if feed.built_in else "indexing" if feed.indexing else "ready")
        for feed in feeds
    ]
    return out.print(table(["Feed", "Sources", "State"], rows))


@group.command()
def show(name: Name) -> None:
    """Print a feed's file, as it was applied."""
    sys.stdout.write(_with_admin(lambda admin: admin.text(name)))


@group.command()
def remove(name: Name) -> None:
    """Remove a feed. Its open sessions go on to their end."""
    _with_admin(lambda admin: admin.remove(name))
    out.print(f"Removed {name}.")


@group.command()
def schema() -> None:
    """Print the JSON Schema of feed files."""
    from feed_server.definitions.definition import Definition
    from feed_server.toml_files import json_schema

    print_json(json_schema(Definition))


def _with_admin(work: Callable[["FeedAdmin"], Awaitable[T]]) -> T:
    from feed_server.app.ranking import open_feed_admin

    return with_core(lambda core: work(open_feed_admin(core)))

"""Barring hashtags from trends."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from feed_tools.cli.running import Json, out, print_json, with_core

if TYPE_CHECKING:
    from feed_server.workers.trending.barred import BarredHashtags

T = TypeVar("T")

app, hashtag = typer.Typer(), typer.Typer(help="Bar hashtags from trends.", no_args_is_help=True)
app.add_typer(hashtag, name="hashtag")

Hashtag = Annotated[str, typer.Argument(help="With or without its #.")]


def _with_barred(work: Callable[["BarredHashtags"], Awaitable[T]]) -> T:
    from feed_server.workers.trending.barred import BarredHashtags

    return with_core(lambda core: work(BarredHashtags(core.store.documents)))


@hashtag.command()
def bar(hashtag: Hashtag) -> None:
    """Keep a hashtag out of trends, in all its spellings."""
    _with_barred(lambda barred: barred.bar(hashtag))


@hashtag.command()
def unbar(hashtag: Hashtag) -> None:
    """Let a barred hashtag trend again."""
    _with_barred(lambda barred: barred.unbar(hashtag))


@hashtag.command()
def barred(as_json: Json = False) -> None:
    """List the hashtags that are barred."""
    names = sorted(_with_barred(lambda barred: barred.current()))
    if as_json:
        print_json({"hashtags": names})
    else:
        out.print("\n".join(f"#{name}" for name in names) or "No hashtag is barred.")

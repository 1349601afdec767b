"""What every command shares: settings, an event loop, and reports as tables or JSON."""

import json
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer
from rich.console import Console

from feed_storage.errors import Invalid, Unavailable

if TYPE_CHECKING:
    from feed_server.app.core import Core

T = TypeVar("T")

Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]

# Without markup, users' text stays text.
out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)


def print_json(report: object) -> None:
    print(json.dumps(report, indent=2, allow_nan=False))


def check_files_exist(*paths: Path) -> None:
    """For a command that may begin a store: in the wrong directory, it must not leave an empty one for the next."""
    for path in paths:
        try:
            path.stat()
        except OSError as error:
            raise Invalid(f"{path}: can't be read: {error.strerror}") from error


async def try_to_catch_up(core: "Core") -> None:
    """For a command that has done its work even if delivery or features must wait, as while Kafka is down."""
    from feed_server.app.workers import catch_up

    if core.redis.is_trusted:
        try:
            await catch_up(core)
        except Unavailable as error:
            err.print(f"Nothing is lost, but feeds or features may be behind: {error}", soft_wrap=True)


def with_core(work: Callable[["Core"], Awaitable[T]], *, may_begin: bool = False) -> T:
    """Runs the work on the configured data directory, whether or not a server is using it.

    A directory without a store is refused, unless the command `may_begin` one.
    """
    import uvloop

    from feed_server.api.access import open_files
    from feed_server.app.core import open_core
    from feed_server.app.settings import read_settings
    from feed_server.monitoring.logs import log_to_stderr

    async def run() -> T:
        async with open_core(read_settings(), may_begin=may_begin) as core:
            return await work(core)

    log_to_stderr()
    open_files.raise_limit()
    return uvloop.run(run())

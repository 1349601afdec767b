"""`homefeed backup` and `homefeed restore`."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from feed_tools.cli.running import Json, check_files_exist, err, out, print_json, with_core

if TYPE_CHECKING:
    from feed_server.api.access.keys import ApiKeys
    from feed_storage.archive.history import HistoryReader
    from feed_tools.backup.taking import Progress

app = typer.Typer()

# The tables that a user would recognise, and what they would call them.
_IN_WORDS = {
    "accounts": "accounts",
    "posts": "posts",
    "ties": "follows/blocks/mutes",
    "reactions": "reactions/hides",
    "history": "events",
    "blobs": "files",
}


@app.command()
def backup(path: Annotated[Path, typer.Argument(help="A file that doesn't exist yet.")], as_json: Json = False) -> None:
    """Write everything that users stored to one file. Servers may keep running."""
    from feed_tools.backup.taking import back_up

    counts = _with_store(lambda history, progress: back_up(history, path, progress))
    _report(f"Backed up to {path}", counts, as_json)


@app.command()
def restore(
    path: Annotated[Path, typer.Argument(help="A file from `homefeed backup`.")],
    only_check: Annotated[bool, typer.Option("--check", help="Only check that the backup is whole.")] = False,
    as_json: Json = False,
) -> None:
    """Load a backup into an empty store, of either kind."""
    from feed_server.api.access.keys import ApiKeys
    from feed_server.app.workers import catch_up
    from feed_storage.records.clock import system_clock
    from feed_tools.backup import restoring

    if only_check:
        _report(f"{path} is whole", restoring.check(path), as_json)
        return

    async def load(history: "HistoryReader", progress: "Progress") -> Mapping[str, int]:
        counts = await restoring.restore(history, path, system_clock, progress)
        keys = ApiKeys(history.store.documents, system_clock)
        await keys.refresh()
        (err if as_json else out).print(_live_keys(keys), soft_wrap=True)
        for folder in await history.catalogs.other_folders():
            err.print(
                f"{folder} is another store's history. Delete it when you no longer need that store.", soft_wrap=True
            )
        return counts

    check_files_exist(path)
    counts = _with_store(load, may_begin=True)
    err.print("The data is restored. Computing features from its history, which a server would otherwise do.")
    with_core(catch_up)
    _report(f"Restored from {path}", counts, as_json)


def _live_keys(keys: "ApiKeys") -> str:
    if not keys.are_required:
        return "The backup has no API keys, so any program on this machine may call. See `homefeed key create`."
    if not keys.live:
        return "No API key is live. See `homefeed key create`."
    listed = "".join(f"\n  {key.name} ({', '.join(sorted(key.scopes))}), ID {key.id}" for key in keys.live.values())
    return f"These API keys are live. Revoke again any that was revoked after the backup was taken:{listed}"


def _with_store(
    work: Callable[["HistoryReader", "Progress"], Awaitable[Mapping[str, int]]], *, may_begin: bool = False
) -> Mapping[str, int]:
    """Without Redis, so that a backup can be taken while it is down."""
    import uvloop

    from feed_server.app.core import open_blobs, open_store
    from feed_server.app.settings import read_settings
    from feed_storage.activity.opening import open_log
    from feed_storage.archive.history import open_history

    settings = read_settings()

    async def run() -> Mapping[str, int]:
        with (
            closing(open_store(settings, may_begin=may_begin)) as store,
            open_blobs(settings) as blobs,
            err.status("Starting") as status,
        ):
            log = open_log(store, kafka_url=settings.kafka_url)
            try:
                return await work(
                    open_history(store, log, blobs), lambda step, done: status.update(f"{step}: {done:,}")
                )
            finally:
                await log.close()

    return uvloop.run(run())


def _report(outcome: str, counts: Mapping[str, int], as_json: bool) -> None:
    if as_json:
        print_json(counts)
    else:
        known = {words: counts.get(table, 0) for table, words in _IN_WORDS.items()}
        known["other records"] = sum(counts.values()) - sum(known.values())
        held = ", ".join(f"{words}: {count:,}" for words, count in known.items() if count)
        out.print(f"{outcome} ({held or 'nothing was stored'}).", soft_wrap=True)

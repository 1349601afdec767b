"""Brings a SQLite file to today's format: `migrations/N.sql` leads from format N - 1 to format N."""

import fcntl
import json
from collections.abc import Callable
from contextlib import closing
from importlib.resources import files
from pathlib import Path
from typing import Any

import msgspec
from apsw import BusyError, Connection

from feed_storage.errors import NotAllowed
from feed_storage.records.activity import Activity
from feed_storage.records.impressions import key_number, pack_int
from feed_storage.records.log_records import encode_record
from feed_storage.records.post_lists import list_number, lists_of
from feed_storage.records.posts import Audience, Post
from feed_storage.records.tags import hashtags
from feed_storage.store.tables import UNFINISHED_RESTORE

FORMAT_VERSION = 2
RESTORING = -1
# Long enough for a command of the older release to end.
_ALONE_MS = 3000


def prepare(path: Path, connect: Callable[[], Connection]) -> None:
    """Creates or migrates the file. Call it before connecting to it."""
    # Processes take turns, so that the one that migrates has the file to itself, however long that takes.
    with path.with_name("opening.lock").open("a") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        with closing(connect()) as db:
            found = db.pragma("user_version")
            if found == RESTORING:
                raise NotAllowed(
                    f"can't open {path}: {UNFINISHED_RESTORE}."
                    f" If it was cut short, delete {path.name}* and restore again"
                )
            if found > FORMAT_VERSION:
                raise NotAllowed(
                    f"{path} has format {found}, and this homefeed reads format {FORMAT_VERSION}: upgrade homefeed"
                )
            if found < FORMAT_VERSION:
                _migrate(db, path, found)


def _list_numbers(*columns: Any) -> str:
    """The post lists of a post of format 1, given its audience and hashtags."""
    audience, tags = columns
    post = Post(0, 0, "", Audience(audience), hashtags=tuple(json.loads(tags)))
    return json.dumps(list(map(list_number, lists_of(post))))


def _migrate(db: Connection, path: Path, found: int) -> None:
    """In one transaction with the version, so that a process that is killed leaves the file as it was."""
    db.pragma("journal_mode", "wal")
    if found:
        # An older release that went on running would show posts by its own rules, and write rows of its own format.
        db.pragma("locking_mode", "exclusive")
        db.set_busy_timeout(_ALONE_MS)
    try:
        db.execute("BEGIN EXCLUSIVE")
    except BusyError:
        raise NotAllowed(
            f"{path} must be migrated from format {found}, and another process has it open:"
            " stop every process of the older homefeed, and try again"
        ) from None
    db.create_scalar_function("encode_activity", lambda *fields: encode_record(msgspec.convert(fields, Activity)))
    db.create_scalar_function("key_number", key_number)  # type: ignore[arg-type]
    db.create_scalar_function("pack_int", pack_int)
    db.create_scalar_function("hashtags_in", lambda *text: json.dumps(list(hashtags(str(*text)))), 1)
    db.create_scalar_function("list_numbers", _list_numbers, 2)
    for version in range(found + 1, FORMAT_VERSION + 1):
        db.execute(files(__package__).joinpath("migrations", f"{version}.sql").read_text("utf-8")).fetchall()
    db.pragma("user_version", FORMAT_VERSION)
    db.execute("COMMIT")

"""Brings a SQLite file to today's format: `migrations/N.sql` leads from format N - 1 to format N."""

from importlib.resources import files
from pathlib import Path

from apsw import Connection

from feed_storage.errors import NotAllowed
from feed_storage.truth.archive import UNFINISHED_RESTORE

FORMAT_VERSION = 2
RESTORING = -1


def migrate(db: Connection, path: Path) -> None:
    """Call it in a write transaction, so that one process migrates, and a killed one leaves the file as it was."""
    found = db.pragma("user_version")
    if found == RESTORING:
        raise NotAllowed(
            f"can't open {path}: {UNFINISHED_RESTORE}. If it was cut short, delete {path.name}* and restore again"
        )
    if found > FORMAT_VERSION:
        raise NotAllowed(
            f"{path} has format {found}, and this homefeed reads format {FORMAT_VERSION}: upgrade homefeed"
        )
    for version in range(found + 1, FORMAT_VERSION + 1):
        db.execute(files(__package__).joinpath("migrations", f"{version}.sql").read_text()).fetchall()
        db.pragma("user_version", version)

"""Chooses between the stores."""

from pathlib import Path

from feed_storage.records.clock import Clock, system_clock
from feed_storage.store.contract import Store
from feed_storage.store.cql_url import parse_url
from feed_storage.store.sqlite import SqliteStore


def open_at(data_dir: Path, url: str | None, clock: Clock = system_clock) -> Store:
    """The CQL store at the URL if there is one, and otherwise the data directory's SQLite file."""
    if not url:
        return SqliteStore(data_dir, clock)
    # The driver takes a while to import.
    from feed_storage.store.cql import CqlStore

    return CqlStore(parse_url(url), clock)

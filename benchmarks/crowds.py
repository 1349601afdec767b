"""Followers and stored feeds in bulk, for the benchmarks of delivery."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from feed_storage.records.clock import DAY, SECOND, system_clock
from feed_storage.records.entries import Entries
from feed_storage.records.graph import Tie
from feed_storage.records.horizon import Horizon
from feed_storage.records.ids import id_at
from feed_storage.redis.feeds import Feeds
from feed_storage.store.sqlite import SqliteStore
from feed_storage.store.sqlite.database import Connection

_AT_ONCE = 200


def follower_id(author_id: str, place: int) -> str:
    return f"{author_id}-follower-{place}"


async def add_followers(data_dir: Path, author_id: str, count: int) -> range:
    """Writes the rows that following would, straight to SQLite, and returns the followers' numbers."""

    def write(db: Connection) -> range:
        db.execute("INSERT INTO accounts (name, followers) VALUES (?, ?)", (author_id, count))
        author = db.last_insert_rowid()
        db.execute(
            """
            WITH RECURSIVE places (place) AS (SELECT 1 UNION ALL SELECT place + 1 FROM places WHERE place < :count)
            INSERT INTO accounts (name) SELECT :name || '-follower-' || place FROM places;
            INSERT INTO followers SELECT :author, number FROM accounts WHERE number > :author;
            INSERT INTO ties (account, tie, target, since)
            SELECT number, :tie, :author, :since FROM accounts WHERE number > :author
            """,
            {"count": count, "name": author_id, "author": author, "tie": Tie.FOLLOWS, "since": since},
        )
        return range(author + 1, author + 1 + count)

    store, since = SqliteStore(data_dir), id_at(system_clock() - DAY)
    try:
        return await store.ties.database.write(write)
    finally:
        store.close()


def old_entries(count: int) -> Entries:
    """Newest first, by 200 authors."""
    ids = id_at(system_clock() - DAY) - (np.arange(count) * SECOND << 22)
    authors = np.arange(count) % 200 + 1
    return Entries(np.stack([ids, authors, ids, authors, np.zeros(count, np.int64)]))


async def store_feeds(feeds: Feeds, viewers: Sequence[int], entries: Sequence[Entries], horizon: Horizon) -> None:
    """As a viewer's first page does. The viewers take the lists of entries in turn."""

    async def store(viewer: int) -> None:
        await feeds.replace(viewer, await feeds.open(viewer), entries[viewer % len(entries)], 0, horizon)

    for start in range(0, len(viewers), _AT_ONCE):
        await asyncio.gather(*map(store, viewers[start : start + _AT_ONCE]))

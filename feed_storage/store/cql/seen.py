"""Each viewer's latest seen posts: a row of packed post IDs for each write, so that no write reads the list."""

from collections.abc import Iterable
from itertools import accumulate

import numpy as np

from feed_storage.records.activity import SEEN_POSTS
from feed_storage.records.ids import Ints
from feed_storage.records.impressions import key_number
from feed_storage.records.log_records import LogRecord
from feed_storage.store.cql.database import FINAL, FIRST, Database, Write, side_by_side
from feed_storage.store.seen_posts import SEEN_BYTES, seen_by_viewer

_ADD = f"UPDATE seen USING TIMESTAMP {FIRST} SET posts = ? WHERE viewer = ? AND time = ? AND key = ?"
_NEWEST = "SELECT time, posts FROM seen WHERE viewer = ? LIMIT ?"
_CUT = f"DELETE FROM seen USING TIMESTAMP {FINAL} WHERE viewer = ? AND time < ?"


def seeing(records: Iterable[LogRecord]) -> list[Write]:
    return [(_ADD, (each.posts, each.viewer, each.time, key_number(each.key))) for each in seen_by_viewer(records)]


async def cut_some(database: Database, records: Iterable[LogRecord]) -> None:
    """Cuts back the lists that these records make due."""

    async def cut(viewer: int) -> None:
        rows = await database.rows(_NEWEST, viewer, SEEN_POSTS)
        sizes = accumulate(len(posts) for _, posts in rows)
        if full := [time for (time, _), size in zip(rows, sizes, strict=True) if size >= SEEN_BYTES]:
            await database.write(_CUT, viewer, full[0])

    await side_by_side(cut, [each.viewer for each in seen_by_viewer(records) if each.is_cut_due])


async def read_seen(database: Database, viewer: int, limit: int) -> Ints:
    rows = await database.rows(_NEWEST, viewer, limit)
    return np.frombuffer(b"".join(posts for _, posts in reversed(rows)), np.int64)[-limit:]

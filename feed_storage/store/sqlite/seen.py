"""Each viewer's latest seen posts: a row of packed IDs for each write, so that no write copies the whole list."""

from collections.abc import Iterable

import numpy as np
from msgspec import json

from feed_storage.records.ids import Ints
from feed_storage.records.log_records import LogRecord
from feed_storage.store.seen_posts import SEEN_BYTES, seen_by_viewer
from feed_storage.store.sqlite.database import Connection, Database

_OR_APPEND = f"ON CONFLICT DO UPDATE SET posts = substr(CAST(posts || excluded.posts AS BLOB), -{SEEN_BYTES})"
_ADD_ONE = f"INSERT INTO seen VALUES (?, ?, ?) {_OR_APPEND}"
_ADD = f"""
    INSERT INTO seen SELECT value ->> 0, value ->> 1, substr(?1, value ->> 2, value ->> 3) FROM jsonb_each(?2)
    WHERE true {_OR_APPEND}"""
_CUT = f"""
    DELETE FROM seen WHERE viewer = ?1 AND time < (
        SELECT time FROM (SELECT time, sum(length(posts)) OVER (ORDER BY time DESC) AS size FROM seen WHERE viewer = ?1)
        WHERE size >= {SEEN_BYTES} LIMIT 1
    )"""
_READ = "SELECT CAST(group_concat(posts, '') AS BLOB) FROM (SELECT posts FROM seen WHERE viewer = ? ORDER BY time)"


def add_seen(db: Connection, records: Iterable[LogRecord]) -> None:
    lists, rows, to_cut, start = [], [], [], 1
    for seen in seen_by_viewer(records):
        lists.append(seen.posts)
        rows.append((seen.viewer, seen.time, start, len(seen.posts)))
        start += len(seen.posts)
        if seen.is_cut_due:
            to_cut.append([seen.viewer])
    if len(rows) == 1:
        db.execute(_ADD_ONE, (*rows[0][:2], lists[0]))
    elif rows:
        db.execute(_ADD, (b"".join(lists), json.encode(rows).decode()))
    if to_cut:
        db.executemany(_CUT, to_cut)


async def read_seen(database: Database, viewer: int, limit: int) -> Ints:
    [(packed,)] = await database.rows(_READ, viewer)
    return np.frombuffer(packed or b"", np.int64)[-limit:]

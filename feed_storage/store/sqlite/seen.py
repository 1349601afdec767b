"""Each viewer's latest seen posts: a row of packed IDs for each write, so that no write copies the whole list."""

from collections.abc import Iterable
from operator import attrgetter
from zlib import crc32

import numpy as np
from msgspec import json

from feed_storage.records.activity import POST, SEEN_POSTS, Activity
from feed_storage.records.ids import Ints
from feed_storage.records.impressions import Impressions, pack_int
from feed_storage.records.log_records import LogRecord
from feed_storage.store.sqlite.database import Connection, Database

_KEPT_BYTES = SEEN_POSTS * 8
# A list is cut back once in about this many posts, since that reads all of it.
_POSTS_BETWEEN_CUTS = 400
_OR_APPEND = f"ON CONFLICT DO UPDATE SET posts = substr(CAST(posts || excluded.posts AS BLOB), -{_KEPT_BYTES})"
_ADD_ONE = f"INSERT INTO seen VALUES (?, ?, ?) {_OR_APPEND}"
_ADD = f"""
    INSERT INTO seen SELECT value ->> 0, value ->> 1, substr(?1, value ->> 2, value ->> 3) FROM jsonb_each(?2)
    WHERE true {_OR_APPEND}"""
_CUT = f"""
    DELETE FROM seen WHERE viewer = ?1 AND time < (
        SELECT time FROM (SELECT time, sum(length(posts)) OVER (ORDER BY time DESC) AS size FROM seen WHERE viewer = ?1)
        WHERE size >= {_KEPT_BYTES} LIMIT 1
    )"""
_READ = "SELECT CAST(group_concat(posts, '') AS BLOB) FROM (SELECT posts FROM seen WHERE viewer = ? ORDER BY time)"


def add_seen(db: Connection, records: Iterable[LogRecord]) -> None:
    by_viewer: dict[int, list[Activity | Impressions]] = {}
    for record in records:
        if isinstance(record, Impressions) or (isinstance(record, Activity) and record.action != POST):
            by_viewer.setdefault(record.actor, []).append(record)
    lists, rows, to_cut, start = [], [], [], 1
    for viewer, some in sorted(by_viewer.items()):
        if len(some) > 1:
            some.sort(key=attrgetter("time"))
        packed = [pack_int(each.post) if isinstance(each, Activity) else each.post_ids for each in some]
        lists.append(posts := b"".join(packed)[-_KEPT_BYTES:])
        rows.append((viewer, some[-1].time, start, len(posts)))
        start += len(posts)
        if crc32(some[-1].key) % _POSTS_BETWEEN_CUTS < len(posts) // 8:
            to_cut.append([viewer])
    if len(rows) == 1:
        db.execute(_ADD_ONE, (*rows[0][:2], lists[0]))
    elif rows:
        db.execute(_ADD, (b"".join(lists), json.encode(rows).decode()))
    if to_cut:
        db.executemany(_CUT, to_cut)


async def read_seen(database: Database, viewer: int, limit: int) -> Ints:
    [(packed,)] = await database.rows(_READ, viewer)
    return np.frombuffer(packed or b"", np.int64)[-limit:]

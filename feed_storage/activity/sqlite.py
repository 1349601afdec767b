"""The log for one machine: one partition, in a table of the store, so that a like and its record commit together.

A row's position counts from 1. It is the offset that follows its record.
"""

import fcntl
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from itertools import accumulate, pairwise
from pathlib import Path
from typing import IO

from msgspec import json

from feed_storage.activity.contract import GROUPS, Batch, Lag, Offsets, Trimmed
from feed_storage.records.clock import DAY, Clock
from feed_storage.records.log_records import LogRecord, decode_record
from feed_storage.store.sqlite.database import LIST, Connection, Database, as_list
from feed_storage.store.sqlite.log_table import append_records, without_recent_repeats
from feed_storage.store.sqlite.seen import add_seen
from feed_storage.tasks import Tasks

_PARTITION = 0
_RECORDS_IN_A_BATCH = 2000
# Each deletion holds up other writers.
_DELETED_AT_ONCE = 5000
_TRIM_SECONDS = 10
_END = "SELECT ifnull((SELECT seq FROM sqlite_sequence WHERE name = 'activity_log'), 0)"
_START = "SELECT value FROM counters WHERE name = 'activity_trimmed'"
# As few values, because each row that SQLite hands over must win the GIL again.
_READ = f"""
    SELECT ({_START}), json_group_array(position - 1), json_group_array(length(record)),
        CAST(group_concat(record, '') AS BLOB)
    FROM (SELECT * FROM activity_log WHERE position > ? AND position <= ? ORDER BY position LIMIT ?)"""
_COMMIT = "INSERT INTO consumer_groups VALUES (?, ?) ON CONFLICT DO UPDATE SET committed = excluded.committed"
_FORGET_KEYS = f"""
    DELETE FROM recent_keys
    WHERE (day, actor, key) IN (SELECT * FROM recent_keys WHERE day < ? LIMIT {_DELETED_AT_ONCE})"""


class SqliteLog:
    partitions = 1
    rows = None

    def __init__(self, database: Database, clock: Clock) -> None:
        self._database, self._clock = database, clock
        self._consumers: list[SqliteConsumer] = []

    def start(self, tasks: Tasks) -> None:
        tasks.repeat(self.trim, _TRIM_SECONDS)

    async def append(self, records: Sequence[LogRecord]) -> None:
        def append(db: Connection) -> None:
            new = list(filter(None, without_recent_repeats(db, records, self._clock())))
            append_records(db, new)
            add_seen(db, new)

        await self._database.write(append)

    async def settle(self) -> None:
        """A record is readable as soon as it is written."""

    def consumer(self, group: str) -> "SqliteConsumer":
        self._consumers.append(SqliteConsumer(self, self._database, group))
        return self._consumers[-1]

    async def starts(self) -> Offsets:
        [(start,)] = await self._database.poll(_START)
        return {_PARTITION: start}

    async def ends(self) -> Offsets:
        [(end,)] = await self._database.poll(_END)
        return {_PARTITION: end}

    async def committed(self, group: str) -> Offsets:
        return {_PARTITION: (await self._committed()).get(group, 0)}

    async def read_range(self, start: Mapping[int, int], end: Mapping[int, int]) -> AsyncIterator[Batch]:
        offset, last = start.get(_PARTITION, 0), end.get(_PARTITION, 0)
        while offset < last:
            batch = await _read(self._database, offset, last, _RECORDS_IN_A_BATCH)
            if batch.start > offset:
                raise Trimmed("the activity log was trimmed while it was being read")
            yield batch
            offset = batch.end

    async def trim(self) -> bool:
        committed = await self._committed()
        passed, yesterday = min(committed.get(group, 0) for group in GROUPS), self._clock() // DAY - 1
        start = (await self.starts())[_PARTITION]
        if start >= passed and not await self._database.poll(
            "SELECT 1 FROM recent_keys WHERE day < ? LIMIT 1", yesterday
        ):
            return False
        end = min(passed, start + _DELETED_AT_ONCE)

        def trim(db: Connection) -> bool:
            db.execute("DELETE FROM activity_log WHERE position <= ?", [end])
            db.execute("UPDATE counters SET value = max(value, ?) WHERE name = 'activity_trimmed'", [end])
            db.execute(_FORGET_KEYS, [yesterday])
            return end < passed or db.changes() == _DELETED_AT_ONCE

        return await self._database.write(trim)

    async def lags(self) -> dict[str, Lag]:
        committed, end = await self._committed(), (await self.ends())[_PARTITION]
        return {group: Lag(end, committed.get(group, 0)) for group in GROUPS}

    async def unsent_for(self) -> int:
        """An event and its record commit together."""
        return 0

    async def expired(self) -> int:
        """None ever does."""
        return 0

    async def set_aside(self) -> int:
        [(count,)] = await self._database.poll("SELECT count(*) FROM unreadable_activity")
        return int(count)

    async def close(self) -> None:
        while self._consumers:
            await self._consumers.pop().close()

    async def _committed(self) -> dict[str, int]:
        return dict(await self._database.poll("SELECT name, committed FROM consumer_groups"))


class SqliteConsumer:
    """The member that has locked its group's file holds the partition. The lock ends with its process."""

    def __init__(self, log: SqliteLog, database: Database, group: str) -> None:
        self._log, self._database, self._group = log, database, group
        self._lock: IO[str] | None = None
        # None until the committed offset has been read.
        self._offset: int | None = None

    @property
    def partitions(self) -> Collection[int]:
        return (_PARTITION,) if self._lock else ()

    async def read(self, limit: int) -> list[Batch]:
        self._lock = self._lock or _try_lock(self._database.path.with_name(f"consumer-{self._group}.lock"))
        if not self._lock:
            return []
        if self._offset is None:
            self._offset = (await self._log.committed(self._group))[_PARTITION]
        if (end := (await self._log.ends())[_PARTITION]) <= self._offset:
            return []
        batch = await _read(self._database, self._offset, end, limit)
        self._offset = batch.end
        return [batch]

    async def seek(self, offsets: Mapping[int, int]) -> None:
        if self._lock:
            self._offset = offsets.get(_PARTITION, self._offset)

    async def commit(self, offsets: Mapping[int, int]) -> None:
        if self._lock and _PARTITION in offsets:
            await self._database.write(lambda db: db.execute(_COMMIT, (self._group, offsets[_PARTITION])).fetchall())

    async def close(self) -> None:
        if self._lock:
            self._lock.close()
        self._lock = self._offset = None


def _try_lock(path: Path) -> IO[str] | None:
    file = path.open("a")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return file


async def _read(database: Database, start: int, end: int, limit: int) -> Batch:
    """The batch begins later than `start` if the log does."""
    [(trimmed, listed, sizes, joined)] = await database.rows(_READ, start, end, limit)
    offsets, spans = json.decode(listed), pairwise(accumulate(json.decode(sizes), initial=0))
    if len(offsets) == limit:
        end = offsets[-1] + 1
    decoded = [decode_record((joined or b"")[first:last]) for first, last in spans]
    records = list(filter(None, decoded))
    if len(records) < len(decoded):
        await _set_aside(database, [offset + 1 for offset, each in zip(offsets, decoded, strict=True) if not each])
        offsets = [offset for offset, each in zip(offsets, decoded, strict=True) if each]
    return Batch(_PARTITION, min(max(start, trimmed), end), end, records, offsets)


async def _set_aside(database: Database, positions: Sequence[int]) -> None:
    def move(db: Connection) -> None:
        rows = f"FROM activity_log WHERE position IN {LIST}"
        db.execute(f"INSERT INTO unreadable_activity SELECT * {rows}", [as_list(positions)])
        db.execute(f"DELETE {rows}", [as_list(positions)])

    await database.write(move)

"""A queue in ID order, which never deletes rows, since readers would have to scan their tombstones.

Rows are partitioned into slots. A slot holds four seconds of one shard's IDs, and a process lists it in the table
`slots` with its first row only. Finishing a row sets a flag, and the row expires hours later.

Readers start at a low mark, below which every row is finished. A write that timed out can still land below that mark,
so two more marks trail it, and pull it back to any unfinished row that they meet.
"""

import asyncio
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from itertools import chain, groupby
from typing import Any

from msgspec import msgpack

from feed_storage.records.changes import OUTBOX_SHARDS, WHOLE, Share
from feed_storage.records.clock import HOUR, MINUTE, SECOND, Clock
from feed_storage.records.ids import MAX_ID, SEQUENCE_BITS, TIME_SHIFT, id_at
from feed_storage.store.contract import FINISHED_KEPT
from feed_storage.store.cql.database import FINAL, FIRST, Database, Write, side_by_side
from feed_storage.store.cql.registers import Register

_SPAN_SHIFT, _SHARD_MASK = 34, OUTBOX_SHARDS - 1
_SHARD_BITS = _SHARD_MASK.bit_length()
_SLOTS_LISTED_AT_ONCE, _SLOTS_READ_AT_ONCE = 4 * OUTBOX_SHARDS, 8
# For each mark: how far it stays behind the present, and the least step that is worth a write.
_MARKS = ((5 * SECOND, 2 * SECOND), (3 * MINUTE, 20 * SECOND), (FINISHED_KEPT + HOUR, MINUTE))
_DONE_SECONDS = (FINISHED_KEPT + 2 * HOUR) // SECOND
_LATE = 4 * SECOND
_TEND_EVERY = 3 * SECOND
_UNFINISHED = "AND id > ? AND done = false"


def _slot(row: int) -> int:
    return row >> _SPAN_SHIFT << _SHARD_BITS | row >> SEQUENCE_BITS & _SHARD_MASK


def _first_slot(row: int) -> int:
    return _slot(row) & ~_SHARD_MASK


def _as_ids(duration: int) -> int:
    return duration << TIME_SHIFT


async def lowest_settled(database: Database, now: int, other_than: str = "") -> int | None:
    leases = await database.rows("SELECT holder, until, settled FROM leases WHERE part = 0")
    return min((settled for holder, until, settled in leases if until >= now and holder != other_than), default=None)


class SlottedQueue:
    def __init__(self, database: Database, table: str, clock: Clock) -> None:
        self._database, self._table, self._clock = database, table, clock
        self._marks = Register(database, f"marks of {table}")
        self._last_seen_mark = self._tended = 0
        # By shard, the last slot that this process is known to have listed.
        self._listed: dict[int, int] = {}
        # Rows that this process wrote late, and that the marks may have passed.
        self._late: set[int] = set()
        self._pulling_back = asyncio.Lock()

    def add(self, row: int, body: bytes, redo: bytes = b"") -> list[Write]:
        insert = f"UPDATE {self._table} USING TIMESTAMP {FIRST} SET done = false, body = ?, redo = ?"
        slot = _slot(row)
        listing = [] if self._listed.get(slot & _SHARD_MASK) == slot else [self.add_slot(row)]
        return [(f"{insert} WHERE slot = ? AND id = ?", (body, redo, slot, row)), *listing]

    def add_slot(self, row: int) -> Write:
        return "INSERT INTO slots (queue, slot) VALUES (?, ?)", (self._table, _slot(row))

    def clear_redo(self, row: int) -> Write:
        update = f"UPDATE {self._table} USING TIMESTAMP {FIRST + 1} SET redo = 0x WHERE slot = ? AND id = ?"
        return update, (_slot(row), row)

    def set_body(self, row: int, body: bytes) -> Write:
        update = f"UPDATE {self._table} USING TIMESTAMP {FIRST + 1} SET body = ? WHERE slot = ? AND id = ?"
        return update, (body, _slot(row), row)

    def finish(self, bodies: Mapping[int, bytes]) -> list[Write]:
        """The rows keep these bodies until they expire."""
        update = f"UPDATE {self._table} USING TIMESTAMP {FINAL} AND TTL {_DONE_SECONDS}"
        update += " SET done = true, body = ?, redo = 0x WHERE slot = ? AND id = ?"
        return [(update, (body, _slot(row), row)) for row, body in bodies.items()]

    async def added(self, row: int, writes: Sequence[Write] = ()) -> None:
        """Call it once a row is written, with the writes that landed. It pulls back marks that may have passed it."""
        if self.add_slot(row) in writes:
            self._listed[_slot(row) & _SHARD_MASK] = _slot(row)
        if row > max(id_at(self._clock() - _LATE), self._last_seen_mark + _as_ids(SECOND)):
            return
        # In an overloaded store every write is late. If each contended for the marks, that would keep it overloaded,
        # so one swap serves all the rows that are waiting.
        self._late.add(row)
        async with self._pulling_back:
            while row in self._late:
                late = set(self._late)
                # The marks are written even if they don't change. That fails the compare-and-swap of any process that
                # worked out new marks before these rows existed.
                version, marks = await self._read_marks()
                if await self._marks.swap(version, msgpack.encode([min(mark, min(late) - 1) for mark in marks])):
                    self._late -= late

    async def get(self, rows: Collection[int]) -> list[tuple[int, bool, bytes, bytes]]:
        query = f"SELECT slot, id, done, body, redo FROM {self._table} WHERE slot IN ? AND id IN ?"
        found = await self._database.rows_at(query, ((_slot(row), row) for row in rows))
        return sorted(row[1:] for row in found if row[2] is not None)

    async def unfinished(self, limit: int, after: int = 0, share: Share = WHOLE) -> list[int]:
        await self._tend()
        return await self._unfinished(max(after, await self.low_mark()), limit, share=share)

    async def since(self, after: int, limit: int) -> list[tuple[int, bytes, bytes]]:
        query = f"SELECT slot, id, body, redo FROM {self._table} WHERE slot IN ? AND id > ? LIMIT ?"
        return await self._oldest(query, after, limit)

    async def size(self) -> int:
        query = f"SELECT count(*) FROM {self._table} WHERE slot = ? {_UNFINISHED} ALLOW FILTERING"
        after, size = await self.low_mark(), 0
        async for slots in self._slots(after, MAX_ID, WHOLE):
            counts = await side_by_side(lambda slot: self._database.row(query, slot, after), slots)
            size += sum(count for (count,) in counts)
        return size

    async def reshard(self) -> None:
        """Moves unfinished rows out of the slots of format 1, which had 16 shards. It is safe to run again."""
        database, scan = self._database, f"SELECT id, body, redo FROM {self._table} WHERE slot = ? {_UNFINISHED}"

        async def move(slot: int) -> None:
            rows = await database.rows(f"{scan} ALLOW FILTERING", slot, 0)
            await database.apply(write for row in rows for write in self.add(*row))
            await database.write(f"DELETE FROM {self._table} USING TIMESTAMP {FINAL} WHERE slot = ?", slot)
            await database.write("DELETE FROM slots WHERE queue = ? AND slot = ?", self._table, slot)

        listed = await database.rows("SELECT slot FROM slots WHERE queue = ?", self._table)
        # With three bits fewer for the shard, format 1 numbered its slots up to an eighth of the present one.
        await side_by_side(move, [slot for (slot,) in listed if slot < _slot(id_at(self._clock())) // 4])

    async def low_mark(self) -> int:
        return (await self._read_marks())[1][0]

    async def _read_marks(self) -> tuple[int, list[int]]:
        version, value = await self._marks.read()
        marks = msgpack.decode(value) if version else [0] * len(_MARKS)
        self._last_seen_mark = marks[0]
        return version, marks

    async def _unfinished(self, after: int, limit: int, up_to: int = MAX_ID, share: Share = WHOLE) -> list[int]:
        query = f"SELECT slot, id FROM {self._table} WHERE slot IN ? {_UNFINISHED} LIMIT ? ALLOW FILTERING"
        return [row for (row,) in await self._oldest(query, after, limit, up_to, share) if row <= up_to]

    async def _oldest(self, query: str, after: int, limit: int, up_to: int = MAX_ID, share: Share = WHOLE) -> list[Any]:
        found: list[Any] = []
        async for slots in self._slots(after, up_to, share):
            read = await side_by_side(lambda slot: self._database.rows_of(query, slot, after, limit), slots, len(slots))
            found += chain(*read)
            if len(found) >= limit:
                break
        return sorted(found)[:limit]

    async def _slots(self, after: int, up_to: int, share: Share) -> AsyncIterator[list[int]]:
        """Oldest first, a few spans at a time, each with all of its slots."""
        query = f"SELECT slot FROM slots WHERE queue = ? AND slot >= ? AND slot <= ? LIMIT {_SLOTS_LISTED_AT_ONCE}"
        start, more = _first_slot(after), True
        while more:
            slots = [
                slot for (slot,) in await self._database.rows(query, self._table, start, _slot(up_to) | _SHARD_MASK)
            ]
            if more := len(slots) == _SLOTS_LISTED_AT_ONCE:
                start = slots[-1] & ~_SHARD_MASK
                slots = [slot for slot in slots if slot < start]
            some: list[int] = []
            for _, span in groupby(slots, lambda slot: slot >> _SHARD_BITS):
                some += (slot for slot in span if share.has(slot & _SHARD_MASK))
                if len(some) >= _SLOTS_READ_AT_ONCE:
                    yield some
                    some = []
            if some:
                yield some

    async def _tend(self) -> None:
        if abs(self._clock() - self._tended) < _TEND_EVERY:
            return
        self._tended = self._clock()
        version, old = await self._read_marks()
        # Use the earlier of the store's clock and ours, because a mark in the future would stop every writer.
        (now,) = await self._database.row("SELECT toUnixTimestamp(now()) FROM formats WHERE part = 0 LIMIT 1")
        now = min(now, self._clock())
        settled = min(id_at(now), await lowest_settled(self._database, now) or MAX_ID)
        marks = list(old)
        for index, (distance, step) in enumerate(_MARKS):
            target = min([settled - _as_ids(distance), *marks[:index]])
            if target - marks[index] < _as_ids(step):
                continue
            if unfinished := await self._unfinished(marks[index], 1, target):
                target = unfinished[0] - 1
            marks[: index + 1] = [*(min(mark, target) if unfinished else mark for mark in marks[:index]), target]
        if marks != old and await self._marks.swap(version, msgpack.encode(marks)) and marks[-1] > old[-1]:
            trim = "DELETE FROM slots WHERE queue = ? AND slot >= ? AND slot < ?"
            await self._database.write(trim, self._table, _first_slot(old[-1]), _first_slot(marks[-1]))

"""The queue in which events wait, from the write that stores them until Kafka has them."""

import asyncio
from collections.abc import Collection, Sequence

from msgspec import msgpack

from feed_storage.records.clock import Clock
from feed_storage.records.ids import time_of
from feed_storage.records.log_records import LogRecord, encode_record
from feed_storage.store.cql.database import Database, Write
from feed_storage.store.cql.slotted_queue import SlottedQueue

# Beyond this, as when Kafka is down for long, this process leaves its arrivals to the workers.
_MOST_WRITTEN = 100_000
_ARRIVAL = msgpack.Decoder(list[tuple[int, bytes]])


class Arrivals:
    """An arrival is the events of one write, and has the ID of its change."""

    def __init__(self, database: Database, clock: Clock) -> None:
        self._database, self._clock, self.queue = database, clock, SlottedQueue(database, "arrivals", clock)
        # The changes that this process has committed, and whose arrivals, if they have any, it has yet to send.
        self.written: dict[int, None] = {}
        self.has_written = asyncio.Event()

    def adding(self, change: int, records: Sequence[LogRecord]) -> list[Write]:
        return self.queue.add(change, _encoded(records)) if records else []

    async def added(self, change: int, writes: Sequence[Write] = ()) -> None:
        await self.queue.added(change, writes)
        if len(self.written) < _MOST_WRITTEN:
            self.written[change] = None
        self.has_written.set()

    def forget_written(self, changes: Collection[int]) -> None:
        for change in changes:
            self.written.pop(change, None)

    async def waiting(self, limit: int, after: int = 0) -> list[int]:
        return await self.queue.unfinished(limit, after)

    async def longest_wait(self) -> int:
        """In milliseconds."""
        return max([0, *(self._clock() - time_of(oldest) for oldest in await self.waiting(1))])

    async def get(self, changes: Collection[int]) -> dict[int, list[tuple[int, bytes]]]:
        """Of those that are still waiting, oldest first: each record's actor, and the record as the log holds it."""
        return {change: _ARRIVAL.decode(body) for change, done, body, _ in await self.queue.get(changes) if not done}

    async def rewrite(self, change: int, records: Sequence[LogRecord]) -> None:
        await self._database.apply([self.queue.set_body(change, _encoded(records))])

    async def finish(self, changes: Collection[int]) -> None:
        await self._database.apply(self.queue.finish(dict.fromkeys(changes, b"")))


def _encoded(records: Sequence[LogRecord]) -> bytes:
    return msgpack.encode([(record.actor, encode_record(record)) for record in records])

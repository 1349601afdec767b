"""Sends events to Kafka. Those that must not be lost wait in the store's queue `arrivals` until Kafka has them.

That queue is apart from the outbox's changes, so nothing but the log itself waits for Kafka.
"""

import asyncio
from collections.abc import Collection, Iterable

from feed_storage.activity.kafka.brokers import Outgoing
from feed_storage.activity.kafka.topics import INCOMING, Topics
from feed_storage.store.cql.arrivals import Arrivals
from feed_storage.store.cql.database import pieces

_ID_BYTES = 8
_LISTED_AT_ONCE = 1000
# One arrival of an import holds thousands of events.
_READ_AT_ONCE, _RECORDS_IN_A_SEND = 64, 2000


async def send_records(topics: Topics, records: Iterable[tuple[int, bytes, int]]) -> None:
    """Each is its actor, the encoded record, and the ID of the change that stored it, or 0."""
    await topics.check()
    messages = (
        Outgoing(actor % topics.partitions, encoded, change.to_bytes(_ID_BYTES) if change else None)
        for actor, encoded, change in records
    )
    await topics.brokers.send(topics.name(INCOMING), messages)


def change_of(key: bytes | None) -> int:
    return int.from_bytes(key, signed=True) if key and len(key) == _ID_BYTES else 0


class ArrivalRelay:
    """Each process sends what it has written, so that sending scales with the servers. Workers send what is left."""

    def __init__(self, topics: Topics, arrivals: Arrivals) -> None:
        self._topics, self._arrivals = topics, arrivals
        # The newest arrival that the last sweep found waiting.
        self._seen_waiting = 0
        self._sending = asyncio.Lock()

    async def send_own(self) -> bool:
        if not (ids := list(self._arrivals.written)[:_LISTED_AT_ONCE]):
            return False
        await self._send(ids)
        self._arrivals.forget_written(ids)
        return len(ids) == _LISTED_AT_ONCE

    async def sweep(self) -> bool:
        """Sends what was already waiting at the sweep before. True if there may be more."""
        waiting = await self._arrivals.waiting(_LISTED_AT_ONCE)
        await self._send([arrival for arrival in waiting if arrival <= self._seen_waiting])
        self._seen_waiting = max(waiting, default=0)
        return len(waiting) == _LISTED_AT_ONCE

    async def send_all(self) -> None:
        after = 0
        while waiting := await self._arrivals.waiting(_LISTED_AT_ONCE, after):
            await self._send(waiting)
            if len(waiting) < _LISTED_AT_ONCE:
                return
            after = waiting[-1]

    async def _send(self, ids: Collection[int]) -> None:
        unread = pieces(sorted(ids), _READ_AT_ONCE)[::-1]
        async with self._sending:
            while unread:
                found: dict[int, list[tuple[int, bytes]]] = {}
                while unread and sum(map(len, found.values())) < _RECORDS_IN_A_SEND:
                    found |= await self._arrivals.get(unread.pop())
                if found:
                    await send_records(
                        self._topics, ((*each, change) for change, some in found.items() for each in some)
                    )
                    await self._arrivals.finish(found)

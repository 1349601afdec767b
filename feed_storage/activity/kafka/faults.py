"""Counts the records that could not be read, and those that expired unread."""

import structlog
from msgspec import msgpack

from feed_storage.activity.contract import Offsets
from feed_storage.activity.kafka.brokers import Outgoing
from feed_storage.activity.kafka.topics import UNREADABLE, Topics
from feed_storage.store.cql.database import Database
from feed_storage.store.cql.registers import Register

log = structlog.get_logger()

# A longer message might be refused, which would stop its partition.
_COPIED_BYTES = 900_000

# For each place, the offset below which all is counted, and the count.
_Counts = dict[str, tuple[int, int]]


class OffsetCounter:
    """Counts each offset of a place once, however often it is read and by whom."""

    def __init__(self, database: Database, name: str) -> None:
        self._register = Register(database, name)

    async def total(self) -> int:
        return sum(count for _, count in (await self._read())[1].values())

    async def add(self, place: str, spans: list[range]) -> int:
        """Returns how many of the offsets were new."""
        while True:
            version, counts = await self._read()
            reached, count = counts.get(place, (0, 0))
            if not (new := sum(max(span.stop - max(span.start, reached), 0) for span in spans)):
                return 0
            if await self._register.swap(version, msgpack.encode(counts | {place: (spans[-1].stop, count + new)})):
                return new

    async def pass_over(self, offsets: dict[str, int]) -> None:
        """From now on, nothing below these offsets of their places is counted."""
        while True:
            version, counts = await self._read()
            moved = dict(counts)
            for place, offset in offsets.items():
                reached, count = counts.get(place, (0, 0))
                moved[place] = max(reached, offset), count
            if moved == counts or await self._register.swap(version, msgpack.encode(moved)):
                return

    async def _read(self) -> tuple[int, _Counts]:
        version, stored = await self._register.read()
        return version, msgpack.decode(stored, type=_Counts) if stored else {}


class Faults:
    def __init__(self, topics: Topics, database: Database) -> None:
        self._topics = topics
        self.unreadable = OffsetCounter(database, "unreadable records")
        self.expired = OffsetCounter(database, "expired records")

    async def set_aside(self, topic: str, partition: int, values: dict[int, bytes]) -> None:
        """`values` are by offset, in order. Each copy's key says where it was."""
        place, base = f"{topic}/{partition}", self._topics.base
        copies = (Outgoing(0, value[:_COPIED_BYTES], f"{place}/{at - base}".encode()) for at, value in values.items())
        await self._topics.brokers.send(self._topics.name(UNREADABLE), copies)
        await self.unreadable.add(place, [range(offset, offset + 1) for offset in values])
        log.warning("set unreadable records aside", topic=self._topics.name(topic), count=len(values))

    async def note_expired(self, topic: str, partition: int, offsets: range) -> None:
        if count := await self.expired.add(f"{topic}/{partition}", [offsets]):
            log.error("Kafka dropped records before they were read", topic=self._topics.name(topic), count=count)

    async def note_read(self, topic: str, offsets: Offsets) -> None:
        """Every group has passed these. The store remembers it, since Kafka forgets the offsets of an idle group."""
        await self.expired.pass_over({f"{topic}/{partition}": offset for partition, offset in offsets.items()})

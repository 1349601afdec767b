"""Members of Kafka's consumer groups."""

from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import asynccontextmanager

from feed_storage.activity.contract import GROUPS, Batch, RawBatch
from feed_storage.activity.kafka.brokers import Outgoing
from feed_storage.activity.kafka.faults import Faults
from feed_storage.activity.kafka.reading import Fetched, Reader
from feed_storage.activity.kafka.topics import ACTIVITY, CLAIM, ROWS, Topics
from feed_storage.errors import Unavailable
from feed_storage.records.log_records import decode_record


class KafkaMember:
    """It joins with its first read. After any failure it begins again at the committed offsets."""

    def __init__(self, topics: Topics, faults: Faults, topic: str, group: str) -> None:
        self._topics, self._faults, self._topic, self._group = topics, faults, topic, group
        self._reader: Reader | None = None

    @property
    def partitions(self) -> Collection[int]:
        return self._reader.positions.keys() if self._reader else ()

    async def seek(self, offsets: Mapping[int, int]) -> None:
        if self._reader:
            async with self._joined() as reader:
                await reader.seek(offsets)

    async def commit(self, offsets: Mapping[int, int]) -> None:
        if self._reader:
            async with self._joined() as reader:
                await reader.commit(offsets)

    async def close(self) -> None:
        if reader := self._reader:
            self._reader = None
            await reader.close()

    async def _fetch(self, reader: Reader, limit: int) -> list[Fetched]:
        fetched = await reader.fetch(limit)
        if fetched or reader.gained:
            await self._topics.check(afresh=bool(reader.gained))
        # Any other group begins with what is left, and was never waited for.
        for some in fetched if self._group in GROUPS or self._topic != ACTIVITY else ():
            await self._count_expired(reader, some)
        return fetched

    async def _count_expired(self, reader: Reader, some: Fetched) -> None:
        """Kafka's consumer passes over what retention has taken, in silence. Most gaps are transactions' markers."""
        if (gap := some.first_gap) < (oldest := min(reader.oldest(some.partition), some.end)):
            committed = (await self._topics.committed(self._topic, self._group))[some.partition]
            if lost := range(max(gap, committed), oldest):
                await self._faults.note_expired(self._topic, some.partition, lost)

    @asynccontextmanager
    async def _joined(self) -> AsyncIterator[Reader]:
        if not self._reader:
            await self._topics.check()
            self._reader = Reader(self._topics, self._topic, self._group)
            self._reader.join()
        reader = self._reader
        try:
            yield reader
        except BaseException as failure:
            is_rewound = False
            try:
                # Leaving would set off a rebalance, which can make other members' commits fail in turn.
                is_rewound = isinstance(failure, Exception) and await reader.rewind()
            finally:
                if not is_rewound:
                    await self.close()
            raise

    async def _forward(self, topic: str, messages: list[Outgoing], offsets: Mapping[int, int]) -> None:
        if not self._reader:
            raise Unavailable(f"this process has left the group {self._group}")
        async with self._joined() as reader:
            await reader.forward(topic, messages, offsets)


class KafkaConsumer(KafkaMember):
    def __init__(self, topics: Topics, faults: Faults, group: str) -> None:
        super().__init__(topics, faults, ACTIVITY, group)

    async def read(self, limit: int) -> list[Batch]:
        async with self._joined() as reader:
            return [await decoded(some, ACTIVITY, self._faults) for some in await self._fetch(reader, limit)]

    async def forward(self, values: Sequence[tuple[int, bytes]], offsets: Mapping[int, int]) -> None:
        await self._forward(ROWS, [Outgoing(*each) for each in values], offsets)


class RowConsumer(KafkaMember):
    async def read(self, limit: int) -> list[RawBatch]:
        async with self._joined() as reader:
            fetched = await self._fetch(reader, limit)
        return [RawBatch(some.partition, some.start, some.end, some.values, some.offsets) for some in fetched]

    async def set_aside(self, partition: int, values: dict[int, bytes]) -> None:
        await self._faults.set_aside(self._topic, partition, values)


async def decoded(some: Fetched, topic: str, faults: Faults) -> Batch:
    """Sets aside what can't be read."""
    records, offsets, unreadable = [], [], {}
    for value, offset, key in zip(some.values, some.offsets, some.keys, strict=True):
        if record := decode_record(value):
            records.append(record)
            offsets.append(offset)
        elif key != CLAIM:
            unreadable[offset] = value
    if unreadable:
        await faults.set_aside(topic, some.partition, unreadable)
    return Batch(some.partition, some.start, some.end, records, offsets)

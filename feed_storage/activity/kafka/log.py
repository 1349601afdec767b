"""The activity log of a CQL store."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass
from time import monotonic
from typing import TypeVar

from feed_storage.activity.contract import FEATURES, GROUPS, Batch, Lag, Offsets, Trimmed
from feed_storage.activity.kafka.brokers import Brokers
from feed_storage.activity.kafka.deduplicating import DEDUPLICATION, Deduplicator
from feed_storage.activity.kafka.faults import Faults
from feed_storage.activity.kafka.members import KafkaConsumer, KafkaMember, RowConsumer, decoded
from feed_storage.activity.kafka.reading import Reader
from feed_storage.activity.kafka.relaying import ArrivalRelay, send_records
from feed_storage.activity.kafka.topics import ACTIVITY, INCOMING, REGISTER, ROWS, Topics, as_own_topics
from feed_storage.activity.kafka_url import KafkaUrl
from feed_storage.errors import NotAllowed, Unavailable
from feed_storage.records.log_records import LogRecord, encode_record
from feed_storage.store.cql import CqlStore
from feed_storage.tasks import Tasks

AnyMember = TypeVar("AnyMember", bound=KafkaMember)

# The group that reads the topic of rows.
FEATURE_ROWS = "feature_rows"

_POLL_SECONDS = 0.1
_SWEEP_SECONDS = 1
_TRIM_SECONDS = 60
_SETTLE_POLL_SECONDS = 0.02
_RECORDS_IN_A_BATCH = 2000


def open_kafka_log(store: CqlStore, url: KafkaUrl) -> "KafkaLog":
    """Waits for no answer from Kafka."""
    if not (own := as_own_topics(store.register_value(REGISTER))):
        raise NotAllowed("the store has no topics in Kafka yet: run `homefeed store setup`")
    return KafkaLog(Topics(Brokers(url), own), store)


class KafkaLog:
    def __init__(self, topics: Topics, store: CqlStore) -> None:
        self._topics, self._store, self._faults = topics, store, Faults(topics, store.database)
        self._members: list[KafkaMember] = []
        self.partitions = topics.partitions
        self.rows = KafkaRows(topics, self._faults, self._members)
        self._relay = ArrivalRelay(topics, store.arrivals)
        self._tasks = Tasks()
        self._tasks.repeat(self._relay.send_own, _SWEEP_SECONDS, wake=store.arrivals.has_written, rest=_POLL_SECONDS)

    def start(self, tasks: Tasks) -> None:
        deduplicator = self._new_deduplicator()

        # One worker is enough for these: whichever has the first partition.
        async def sweep() -> bool:
            return 0 in deduplicator.partitions and await self._relay.sweep()

        async def trim() -> bool:
            return 0 in deduplicator.partitions and await self.trim()

        async def leave_with_the_tasks() -> None:
            try:
                await asyncio.Event().wait()
            finally:
                await deduplicator.close()

        tasks.start(leave_with_the_tasks())
        tasks.repeat(deduplicator.step, _POLL_SECONDS)
        tasks.repeat(sweep, _SWEEP_SECONDS)
        tasks.repeat(trim, _TRIM_SECONDS)

    async def append(self, records: Sequence[LogRecord]) -> None:
        await send_records(self._topics, ((record.actor, encode_record(record), 0) for record in records))

    async def settle(self) -> None:
        await self._relay.send_all()
        await self._deduplicate_up_to(await self._topics.ends(INCOMING))
        # A transaction's offsets can be committed a moment before its records are readable.
        ends = await self.ends()
        while not _covers(await self._topics.decided(ACTIVITY), ends):  # noqa: ASYNC110
            await asyncio.sleep(_SETTLE_POLL_SECONDS)

    def consumer(self, group: str) -> KafkaConsumer:
        return _joining(self._members, KafkaConsumer(self._topics, self._faults, group))

    async def starts(self) -> Offsets:
        return await self._topics.starts(ACTIVITY)

    async def ends(self) -> Offsets:
        return await self._topics.ends(ACTIVITY)

    async def committed(self, group: str) -> Offsets:
        return await self._topics.committed(ACTIVITY, group)

    async def read_range(self, start: Mapping[int, int], end: Mapping[int, int]) -> AsyncIterator[Batch]:
        starts = {partition: max(start.get(partition, 0), self._topics.base) for partition in end}
        if not (wanted := {partition: at for partition, at in starts.items() if at < end[partition]}):
            return
        await self._topics.check()
        url, reader = self._topics.brokers.url, Reader(self._topics, ACTIVITY, "none")
        try:
            reader.assign(wanted)
            answered = monotonic()
            while wanted:
                fetched = await reader.fetch(_RECORDS_IN_A_BATCH, wait=_SETTLE_POLL_SECONDS)
                if not fetched and monotonic() > answered + url.timeout + url.failover:
                    raise Unavailable(f"can't use Kafka at {url}: no answer in time")
                for some in (some for some in fetched if some.partition in wanted):
                    last = end[some.partition]
                    if some.first_gap < min(reader.oldest(some.partition), some.end, last):
                        raise Trimmed("the activity log was trimmed while it was being read")
                    if some.end >= last:
                        del wanted[some.partition]
                    yield await decoded(some.before(last), ACTIVITY, self._faults)
                    answered = monotonic()
        finally:
            await reader.close()

    async def trim(self) -> bool:
        readers = self._readers()
        for topic in (INCOMING, ACTIVITY, ROWS):
            committed = [await self._topics.committed(topic, group) for group in readers if readers[group] == topic]
            passed = {at: min(each[at] for each in committed) for at in committed[0]}
            await self._faults.note_read(topic, passed)
            await self._topics.trim(topic, passed)
        return False

    async def lags(self) -> dict[str, Lag]:
        async def lag(group: str, topic: str) -> Lag:
            offsets = await self._topics.committed(topic, group), await self._topics.ends(topic)
            committed, written = (sum(at - self._topics.base for at in each.values()) for each in offsets)
            return Lag(written, committed)

        readers = self._readers()
        return dict(zip(readers, await asyncio.gather(*map(lag, readers, readers.values())), strict=True))

    async def unsent_for(self) -> int:
        return await self._store.arrivals.longest_wait()

    async def set_aside(self) -> int:
        return await self._faults.unreadable.total()

    async def expired(self) -> int:
        return await self._faults.expired.total()

    async def close(self) -> None:
        await self._tasks.close()
        await asyncio.gather(*(member.close() for member in self._members))
        self._topics.brokers.close()

    def _readers(self) -> dict[str, str]:
        """The topic that each group reads."""
        return {DEDUPLICATION: INCOMING, **dict.fromkeys(GROUPS, ACTIVITY), FEATURE_ROWS: ROWS}

    def _new_deduplicator(self) -> Deduplicator:
        return Deduplicator(self._topics, self._faults, self._store.repeats)

    async def _deduplicate_up_to(self, ends: Offsets) -> None:
        """Joins the group only while no worker is in it, since joining would take partitions from the workers."""
        own, is_needed = self._new_deduplicator(), False
        try:
            while not _covers(await self._topics.committed(INCOMING, DEDUPLICATION), ends):
                is_needed = is_needed or not await self._topics.has_members(DEDUPLICATION)
                if not (is_needed and await own.step()):
                    await asyncio.sleep(_SETTLE_POLL_SECONDS)
        finally:
            await own.close()


@dataclass
class KafkaRows:
    topics: Topics
    faults: Faults
    members: list[KafkaMember]

    def splitter(self) -> KafkaConsumer:
        return _joining(self.members, KafkaConsumer(self.topics, self.faults, FEATURES))

    def consumer(self) -> RowConsumer:
        return _joining(self.members, RowConsumer(self.topics, self.faults, ROWS, FEATURE_ROWS))

    async def ends(self) -> Offsets:
        return await self.topics.ends(ROWS)

    async def committed(self) -> Offsets:
        return await self.topics.committed(ROWS, FEATURE_ROWS)


def _joining(members: list[KafkaMember], member: AnyMember) -> AnyMember:
    members.append(member)
    return member


def _covers(offsets: Offsets, ends: Offsets) -> bool:
    return all(offsets[partition] >= end for partition, end in ends.items())

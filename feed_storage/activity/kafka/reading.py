"""Reads some partitions of one topic. Kafka's consumer blocks, so each has a thread of its own."""

import asyncio
from bisect import bisect_left
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from time import monotonic, sleep
from typing import Any, TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from feed_storage.activity.contract import Offsets
from feed_storage.activity.kafka.brokers import Outgoing
from feed_storage.activity.kafka.group_offsets import raise_errors_of
from feed_storage.activity.kafka.own_thread import OwnThread
from feed_storage.activity.kafka.topics import REPLACING, Topics, WrongTopics
from feed_storage.activity.kafka.transactions import Transactions
from feed_storage.errors import Unavailable
from feed_storage.records.clock import SECOND

T = TypeVar("T")

_CONSUMING = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "isolation.level": "read_committed",
    "auto.offset.reset": "earliest",
    # The end of a partition comes as a message. Only that tells of the offset that a transaction's marker takes.
    "enable.partition.eof": True,
    "partition.assignment.strategy": "cooperative-sticky",
    "fetch.wait.max.ms": 200,
    "queued.max.messages.kbytes": 16 * 1024,
    "fetch.max.bytes": 8 << 20,
    "fetch.queue.backoff.ms": 20,
    "fetch.error.backoff.ms": 100,
}
_HEARTBEATS_IN_A_FAILOVER = 10
_SEEK_AGAIN_SECONDS = 0.01
_CLOSING_SECONDS = 2


@dataclass
class Fetched:
    """The messages of one partition from offset `start` up to, but without, `end`."""

    partition: int
    start: int
    end: int
    values: list[bytes] = field(default_factory=list)
    offsets: list[int] = field(default_factory=list)
    keys: list[bytes | None] = field(default_factory=list)

    def before(self, end: int) -> "Fetched":
        count, end = bisect_left(self.offsets, end), min(self.end, end)
        return Fetched(self.partition, self.start, end, self.values[:count], self.offsets[:count], self.keys[:count])

    @property
    def first_gap(self) -> int:
        """The first offset from `start` on that has no message here."""
        return self.start + bisect_left(
            range(len(self.offsets)), True, key=lambda at: self.offsets[at] > self.start + at
        )


class Reader:
    """A failure or a cancellation may have lost messages, so after one it must be rewound or closed."""

    def __init__(self, topics: Topics, topic: str, group: str) -> None:
        self._topics, self._topic, self._url = topics, topic, topics.brokers.url
        failover_ms = int(self._url.failover * SECOND)
        membership = {
            "socket.timeout.ms": int(self._url.timeout * SECOND) + failover_ms,
            "group.id": topics.group_id(group),
            "session.timeout.ms": failover_ms,
            "heartbeat.interval.ms": failover_ms // _HEARTBEATS_IN_A_FAILOVER,
        }
        self._consumer: Consumer = topics.brokers.client(Consumer, _CONSUMING | membership)
        self._transactions: Transactions | None = None
        self._thread = OwnThread(f"kafka {group}")
        # For each partition that it holds, where the next read starts. Only the thread changes it, by replacing it.
        self.positions: Offsets = {}
        # The partitions that it was given during the last `fetch`.
        self.gained: set[int] = set()
        self._is_broken = self._is_closing = False
        self._failed_assignment: KafkaException | None = None

    def join(self) -> None:
        self._consumer.subscribe([self._topics.name(self._topic)], self._on_assign, self._on_revoke, self._on_revoke)

    def assign(self, offsets: Mapping[int, int]) -> None:
        """Instead of joining the group."""
        self.positions = dict(offsets)
        self._consumer.assign(self._topics.for_kafka(self._topic, offsets))

    def oldest(self, partition: int) -> int:
        """Where the partition began when Kafka last answered a fetch."""
        where = TopicPartition(self._topics.name(self._topic), partition)
        return self._topics.base + self._consumer.get_watermark_offsets(where, cached=True)[0]

    async def fetch(self, limit: int, wait: float = 0) -> list[Fetched]:
        self._is_broken = True
        fetched = await self._run(self._fetch, limit, wait)
        self._is_broken = False
        return fetched

    async def rewind(self) -> bool:
        """Goes back to the committed offsets. False if it can't, as after a fetch that failed in a rebalance."""
        if self._is_broken:
            return False
        with suppress(Unavailable):
            await self._run(lambda: self._seek(self._committed(self._topics.for_kafka(self._topic, self.positions))))
            return True
        return False

    async def seek(self, offsets: Mapping[int, int]) -> None:
        await self._run(self._seek, offsets)

    async def commit(self, offsets: Mapping[int, int]) -> None:
        await self._run(self._commit, offsets)

    async def forward(self, topic: str, messages: list[Outgoing], offsets: Mapping[int, int]) -> None:
        """Kafka refuses the offsets, and so the transaction, of a member that has left its group or been replaced."""
        member = await self._run(self._membership, offsets)
        self._transactions = self._transactions or Transactions(self._topics.brokers)
        committing = self._topics.for_kafka(self._topic, offsets)
        await self._answer_to(self._transactions.commit(self._topics.name(topic), messages, committing, member))

    async def close(self) -> None:
        """Kafka may be frozen, so it waits only a little. The threads carry on."""
        closing = [self._thread.end_with(self._close)]
        if self._transactions:
            closing.append(self._transactions.close())
        await asyncio.wait([asyncio.wrap_future(each) for each in closing], timeout=_CLOSING_SECONDS)

    async def _run(self, work: Callable[..., T], *arguments: Any) -> T:
        # Twice as long as any one request may take.
        timeout = 2 * (self._url.timeout + self._url.failover)
        return await self._answer_to(self._thread.call(partial(work, *arguments), timeout))

    async def _answer_to(self, call: Awaitable[T]) -> T:
        with self._topics.brokers.our_errors():
            try:
                return await call
            except TimeoutError:
                # The call is still running. Only leaving the group keeps it from committing what is then read again.
                self._is_broken = True
                raise

    def _committed(self, partitions: list[TopicPartition]) -> Offsets:
        """Waits for the end of any transaction that would move them."""
        committed = self._consumer.committed(partitions, self._url.timeout + self._url.failover) if partitions else []
        raise_errors_of(committed)
        return {each.partition: self._topics.base + max(each.offset, 0) for each in committed}

    def _on_assign(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        if self._is_closing:
            return
        try:
            gained = self._committed(partitions)
            consumer.incremental_assign(self._topics.for_kafka(self._topic, gained))
        except KafkaException as error:
            # The client would pass it on as a `KafkaError`, which is no `Exception`, and would end the thread.
            self._failed_assignment = error
            return
        # Nothing is written to partitions that someone has added to the topic.
        own = {partition: offset for partition, offset in gained.items() if partition < self._topics.partitions}
        self.positions = self.positions | own
        self.gained.update(own)

    def _on_revoke(self, _: Consumer, partitions: list[TopicPartition]) -> None:
        lost = {each.partition for each in partitions}
        self.positions = {partition: at for partition, at in self.positions.items() if partition not in lost}

    def _fetch(self, limit: int, wait: float) -> list[Fetched]:
        self.gained = set()
        messages, base = self._consumer.consume(limit, wait), self._topics.base
        if self._failed_assignment:
            raise self._failed_assignment
        fetched = {partition: Fetched(partition, at, at) for partition, at in self.positions.items()}
        again: Offsets = {}
        for message in messages:
            if (error := message.error()) and error.code() != KafkaError._PARTITION_EOF:
                raise KafkaException(error)
            if not (some := fetched.get(message.partition())):  # type: ignore[arg-type]
                continue
            offset = base + (message.offset() or 0)
            if some.partition in self.gained:
                # It may have been fetched before the partition was lost and given back.
                again[some.partition] = some.start
            elif offset < some.end:
                raise WrongTopics(f"Kafka has lost the end of the topic {message.topic()}. {REPLACING}")
            elif error:
                some.end = offset
            else:
                some.end = offset + 1
                some.values.append(message.value() or b"")
                some.offsets.append(offset)
                some.keys.append(message.key())
        self.positions = {partition: some.end for partition, some in fetched.items()}
        self._seek(again)
        return [some for some in fetched.values() if some.end > some.start]

    def _seek(self, offsets: Mapping[int, int]) -> None:
        held, deadline = self._held(offsets), monotonic() + self._url.timeout
        waiting = self._topics.for_kafka(self._topic, held)
        while waiting:
            try:
                self._consumer.seek(waiting[-1])
                waiting.pop()
            except KafkaException as error:
                # Refused until the client has begun to fetch a partition that it was just given.
                if error.args[0].code() != KafkaError._STATE or monotonic() > deadline:
                    raise
                sleep(_SEEK_AGAIN_SECONDS)
        self.positions = self.positions | {partition: max(at, self._topics.base) for partition, at in held.items()}

    def _commit(self, offsets: Mapping[int, int]) -> None:
        if held := self._topics.for_kafka(self._topic, self._held(offsets)):
            raise_errors_of(self._consumer.commit(offsets=held, asynchronous=False))

    def _membership(self, offsets: Mapping[int, int]) -> object:
        """What a transaction needs in order to commit these offsets."""
        member = self._consumer.consumer_group_metadata()
        # A client that finds itself replaced forgets its member ID, which is what Kafka would refuse it by.
        if not self._consumer.memberid() or offsets.keys() - self.positions.keys():
            raise KafkaException(KafkaError(KafkaError._ASSIGNMENT_LOST))
        return member

    def _held(self, offsets: Mapping[int, int]) -> Offsets:
        return {partition: offset for partition, offset in offsets.items() if partition in self.positions}

    def _close(self) -> None:
        self._is_closing = True
        with suppress(KafkaException):
            self._consumer.close()

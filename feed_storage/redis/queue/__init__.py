"""Fan-out jobs in Redis Streams. The outbox refills a stream that is lost."""

import asyncio
from collections.abc import Iterable, Sequence
from enum import Enum
from itertools import chain, starmap
from typing import NamedTuple, TypeVar

from msgspec import Struct, msgpack

from feed_storage.records.ids import time_of
from feed_storage.redis.client import Redis, Script
from feed_storage.redis.connection import Argument

T = TypeVar("T")

_CLUSTER_PARTITIONS = 8
_ADD, _TAKE, _SETTLE = (Script(__package__, f"{name}.lua") for name in ("add", "take", "settle"))


class Size(Enum):
    SMALL = b"small"
    LARGE = b"large"


class Job(Struct, frozen=True, array_like=True):
    """Append `entry` to the feeds of the author's followers whose numbers are above `after`."""

    change: int
    author: int
    entry: bytes
    after: int = 0


class Taken(NamedTuple):
    ticket: bytes
    job: Job
    attempt: int


class Queue:
    """In a cluster, each size has several streams, which spread over the nodes."""

    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    async def absent(self, changes: Sequence[int]) -> list[int]:
        """The changes that have no job in any stream."""

        async def absent_from(partition: int, some: list[int]) -> list[int]:
            queued = await self._redis.call("SMISMEMBER", self._redis.keys.queued % partition, *some)
            return [change for change, is_queued in zip(some, queued, strict=True) if not is_queued]

        parts = self._partitioned((change, [change]) for change in changes)
        return list(chain(*await asyncio.gather(*starmap(absent_from, parts.items()))))

    async def add(self, size: Size, jobs: Sequence[Job]) -> None:
        await self._run(_ADD, size, ((job.change, (job.change, msgpack.encode(job))) for job in jobs))

    async def take(self, size: Size, count: int, retry_after_ms: int) -> list[Taken]:
        """Up to `count` from each stream. A job that isn't settled in time is given out again."""
        reads = (self._redis.run(_TAKE, self._keys(size, each), count, retry_after_ms) for each in self._partitions)
        taken = chain(*await asyncio.gather(*reads))
        return [Taken(ticket, msgpack.decode(job, type=Job), attempt) for ticket, job, attempt in taken]

    async def settle(self, size: Size, done: Sequence[tuple[Taken, Job | None]]) -> None:
        """Acknowledges jobs. Each is paired with its continuation, if any, which is added to the end of the stream."""
        arguments = (
            (job.change, (ticket, job.change, msgpack.encode(rest) if rest else b"")) for (ticket, job, _), rest in done
        )
        await self._run(_SETTLE, size, arguments)

    async def length(self, size: Size) -> int:
        return sum([await self._redis.call("XLEN", self._keys(size, each)[0]) for each in self._partitions])

    @property
    def _partitions(self) -> range:
        return range(_CLUSTER_PARTITIONS if self._redis.topology.is_cluster else 1)

    def _keys(self, size: Size, partition: int) -> list[bytes]:
        return [self._redis.keys.queue % (partition, size.value), self._redis.keys.queued % partition]

    def _partitioned(self, by_change: Iterable[tuple[int, Sequence[T]]]) -> dict[int, list[T]]:
        parts: dict[int, list[T]] = {}
        for change, values in by_change:
            parts.setdefault((time_of(change) + change) % len(self._partitions), []).extend(values)
        return parts

    async def _run(self, script: Script, size: Size, by_change: Iterable[tuple[int, Sequence[Argument]]]) -> None:
        parts = self._partitioned(by_change).items()
        await asyncio.gather(*(self._redis.run(script, self._keys(size, each), *values) for each, values in parts))

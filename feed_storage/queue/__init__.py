"""Fan-out jobs in Redis Streams. The outbox refills a stream that is lost."""

from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

from msgspec import Struct, msgpack

from feed_storage.redis.client import Redis, Script
from feed_storage.redis.connection import Argument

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
    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    async def absent(self, changes: Sequence[int]) -> list[int]:
        """The changes that have no job in any stream."""
        queued = await self._redis.call("SMISMEMBER", self._redis.keys.queued, *changes) if changes else []
        return [change for change, is_queued in zip(changes, queued, strict=True) if not is_queued]

    async def add(self, size: Size, jobs: Sequence[Job]) -> None:
        arguments: list[Argument] = []
        for job in jobs:
            arguments += (job.change, msgpack.encode(job))
        await self._redis.run(_ADD, self._keys(size), *arguments)

    async def take(self, size: Size, count: int, retry_after_ms: int) -> list[Taken]:
        """A job that isn't settled in time is given out again."""
        taken = await self._redis.run(_TAKE, self._keys(size), count, retry_after_ms)
        return [Taken(ticket, msgpack.decode(job, type=Job), attempt) for ticket, job, attempt in taken]

    async def settle(self, size: Size, done: Sequence[tuple[Taken, Job | None]]) -> None:
        """Each comes with the job that carries on from it, if any, which joins the back of the stream."""
        arguments: list[Argument] = []
        for taken, rest in done:
            arguments += (taken.ticket, taken.job.change, msgpack.encode(rest) if rest else b"")
        await self._redis.run(_SETTLE, self._keys(size), *arguments)

    async def length(self, size: Size) -> int:
        return int(await self._redis.call("XLEN", self._keys(size)[0]))

    def _keys(self, size: Size) -> list[bytes]:
        return [self._redis.keys.queue % size.value, self._redis.keys.queued]

"""Brings a small result for each partition of the activity log to the one worker that merges them."""

import asyncio
from collections.abc import Collection, Mapping
from typing import Generic, TypeVar

from msgspec import msgpack

from feed_storage.redis.client import Redis

T = TypeVar("T")

# A dead worker's results stand in until another worker has taken over its partitions.
LIFE_SECONDS = 60


def is_merger(held: Collection[int]) -> bool:
    return 0 in held


class PartialResults(Generic[T]):
    """A result replaces its partition's last one, so none counts twice, whichever worker sends it."""

    def __init__(self, redis: Redis, name: str, kind: type[T]) -> None:
        self._redis, self._name, self._decoder = redis, name.encode(), msgpack.Decoder(kind)

    async def exchange(self, own: Mapping[int, T], partitions: int) -> list[T]:
        """The merger gets its own results and those of the others that Redis has. Any other worker gets none."""
        if not is_merger(own):
            await asyncio.gather(*(self._send(*each) for each in own.items()))
            return []
        keys = [self._key(partition) for partition in range(partitions) if partition not in own]
        others = await self._redis.get_many(keys) if keys and self._redis.is_trusted else []
        return [*own.values(), *(self._decoder.decode(each) for each in others if each)]

    async def _send(self, partition: int, result: T) -> None:
        if self._redis.trusts(key := self._key(partition)):
            await self._redis.call("SET", key, msgpack.encode(result), "EX", LIFE_SECONDS)

    def _key(self, partition: int) -> bytes:
        return self._redis.keys.partial_result % (self._name, partition)

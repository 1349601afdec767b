"""Keeps the reads of a large store's outbox from growing with the number of processes.

Both classes only save work. Without Redis, each process does all of it.
"""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple

from msgspec import msgpack

from feed_storage.records.changes import WHOLE, Share
from feed_storage.records.clock import SECOND, Clock
from feed_storage.redis.client import Redis, Script
from feed_storage.redis.connection import RedisDown

RENEW_SECONDS = 0.5
_ABSENT_MS = 2000
_RENEW = Script(__package__, "renew_relay.lua")
_READING_EVERY_MS = 100
_REDIS_SECONDS = 0.25


class RelayGroup:
    """The workers that are alive divide the outbox by their rank in a set in Redis.

    While one joins or dies, a change may be relayed twice, which is harmless, or wait for up to two seconds.
    """

    def __init__(self, redis: Redis) -> None:
        self._redis, self._name = redis, secrets.token_hex(8)
        self.share = WHOLE

    async def renew(self) -> None:
        with suppress(RedisDown):
            self.share = Share(*await self._redis.run(_RENEW, [self._redis.keys.relays], self._name, _ABSENT_MS))


class Reading(NamedTuple):
    """What the leases and the outbox said at one time."""

    time: int
    settled: int
    # The ID of the oldest unfinished change, or 0.
    oldest: int


class SharedReadings:
    """At most ten processes a second read the store, and the rest use their reading. An older one is still true."""

    def __init__(self, redis: Redis, clock: Clock) -> None:
        self._redis, self._clock, self._name = redis, clock, secrets.token_bytes(8)

    async def latest(self, read: Callable[[], Awaitable[Reading]]) -> Reading:
        redis, key = self._redis, self._redis.keys.progress
        with suppress(RedisDown, TimeoutError):
            async with asyncio.timeout(_REDIS_SECONDS):
                claim = (redis.keys.progress_reader, self._name, "NX", "GET", "PX", _READING_EVERY_MS)
                if await redis.call("SET", *claim) not in (None, self._name) and (left := await redis.call("GET", key)):
                    reading = msgpack.decode(left, type=Reading)
                    if 0 <= self._clock() - reading.time < SECOND:
                        return reading
        reading = await read()
        redis.tell(key, "SET", key, msgpack.encode(reading), "PX", SECOND)
        return reading

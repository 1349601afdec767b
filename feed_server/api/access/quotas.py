"""Calls a minute, for each key and each viewer. No call waits for Redis."""

import asyncio
from collections import OrderedDict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from feed_server.api.access.keys import Key
from feed_storage.errors import Exhausted
from feed_storage.records.clock import MINUTE, SECOND, Clock
from feed_storage.redis.client import Redis
from feed_storage.redis.connection import RedisDown

SHARE_SECONDS = 0.25
_VIEWERS = 100_000


@dataclass(slots=True)
class _Bucket:
    """A token bucket that holds a minute's calls and refills evenly. Other servers' calls can take it below 0."""

    size: int
    left: float
    filled: int
    # Local calls not yet reported to Redis, and Redis's total for all servers as of the last report.
    untold: int = 0
    total: int | None = None

    def fill(self, now: int) -> None:
        self.left = min(self.size, self.left + max(now - self.filled, 0) * self.size / MINUTE)
        self.filled = now

    def spend(self, now: int, who: str) -> None:
        self.fill(now)
        if self.left < 1:
            wait = (1 - self.left) * MINUTE / SECOND / self.size
            raise Exhausted(f"{who} is over its quota of {self.size:,} calls a minute", wait)
        self.left -= 1
        self.untold += 1


class KeyQuotas:
    """Each server keeps a full-size bucket for a key, and deducts the calls that other servers report through Redis."""

    def __init__(self, redis: Redis, clock: Clock) -> None:
        self._redis, self._clock = redis, clock
        self._name = redis.keys.quota
        self._buckets: dict[str, _Bucket] = {}

    def spend(self, key: Key) -> None:
        if key.quota:
            self._bucket(key).spend(self._clock(), "this key")

    async def share(self, keys: Iterable[Key]) -> None:
        self._buckets = {key.id: self._bucket(key) for key in keys if key.quota}
        if self._buckets:
            await asyncio.gather(*(self._share(*each) for each in self._buckets.items()))

    def _bucket(self, key: Key) -> _Bucket:
        if key.id not in self._buckets:
            self._buckets[key.id] = _Bucket(key.quota, key.quota, self._clock())
        return self._buckets[key.id]

    async def _share(self, key_id: str, bucket: _Bucket) -> None:
        # After a failure the count starts afresh, so that an outage's calls are not all charged at its end.
        own, before, bucket.untold, bucket.total = bucket.untold, bucket.total, 0, None
        with suppress(RedisDown):
            bucket.total = total = await self._redis.call("INCRBY", self._name % key_id.encode(), own)
            if before is not None:
                bucket.fill(self._clock())
                bucket.left -= max(total - before - own, 0)


class ViewerQuotas:
    """Each server counts for itself, and forgets the viewers who called least recently."""

    def __init__(self, quota: int, clock: Clock, most_viewers: int = _VIEWERS) -> None:
        self._quota, self._clock, self._most_viewers = quota, clock, most_viewers
        self._buckets: OrderedDict[str, _Bucket] = OrderedDict()

    def spend(self, viewer_id: str) -> None:
        now = self._clock()
        bucket = self._buckets.pop(viewer_id, None) or _Bucket(self._quota, self._quota, now)
        self._buckets[viewer_id] = bucket
        if len(self._buckets) > self._most_viewers:
            self._buckets.popitem(last=False)
        bucket.spend(now, "this account")

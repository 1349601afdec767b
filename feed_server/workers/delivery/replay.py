"""Brings a Redis node up to date from the outbox, after an outage, a restart or a failover."""

from collections.abc import AsyncIterator

from feed_server.workers.delivery.fan_out import deliver
from feed_server.workers.delivery.progress import Progress
from feed_storage.caches import stale_keys
from feed_storage.records.changes import Change
from feed_storage.records.clock import MINUTE, SECOND, Clock
from feed_storage.records.ids import MAX_ID, id_at, time_of
from feed_storage.redis.client import Redis
from feed_storage.redis.feeds import Feeds
from feed_storage.redis.queue import Job
from feed_storage.store.contract import Store

# The outbox keeps finished changes for an hour.
KEPT = 60 * MINUTE
_LONGEST = KEPT - 10 * MINUTE
# A replay starts this much earlier than the marker says. In a cluster, the marker may have moved here with its slot,
# from a node whose replica was further ahead than this one.
_MARGIN = 5 * SECOND
_CHANGES = 500


class OutboxReplay:
    def __init__(self, store: Store, progress: Progress, clock: Clock) -> None:
        self._store, self._progress, self._clock = store, progress, clock

    def through(self) -> int:
        return self._progress.horizon.watermark

    async def since(self, redis: Redis, change: int | None) -> bool:
        outbox = self._store.outbox
        if change is None:
            # Redis is either intact or empty, so there is nothing to replay. Workers will deliver the unfinished
            # changes, but the cache keys that those outdate must go before anything is read.
            async for changes in self._unfinished(MAX_ID):
                await _forget(redis, changes)
            return True
        if self._clock() - time_of(change) > _LONGEST:
            return False
        after, celebrities = id_at(time_of(change) - _MARGIN), set((await outbox.celebrities()).tolist())
        # Older changes that are unfinished, such as dead letters being retried. They come first: if one finishes
        # meanwhile, it leaves a receipt with a recent ID, which the loop below finds.
        async for changes in self._unfinished(after):
            await self._repeat(redis, changes, celebrities)
        while True:
            changes = await outbox.since(after, _CHANGES)
            await self._repeat(redis, changes, celebrities)
            if len(changes) < _CHANGES:
                return True
            after = changes[-1].id

    async def _unfinished(self, up_to: int) -> AsyncIterator[list[Change]]:
        outbox, after = self._store.outbox, 0
        while ids := [each for each in (await outbox.pending(_CHANGES, after)).tolist() if each <= up_to]:
            yield await outbox.get(ids)
            if len(ids) < _CHANGES:
                return
            after = ids[-1]

    async def _repeat(self, redis: Redis, changes: list[Change], celebrities: set[int]) -> None:
        await _forget(redis, changes)
        for each in changes:
            job = Job(each.id, each.author, each.entry) if each.entry and each.author not in celebrities else None
            while job:
                _, job = await deliver(job, self._store.ties, Feeds(redis))


async def _forget(redis: Redis, changes: list[Change]) -> None:
    if keys := [key for change in changes for key in stale_keys(redis.keys, change.stale)]:
        await redis.delete(keys)

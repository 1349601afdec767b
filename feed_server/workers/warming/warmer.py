"""Once an hour, each partition's worker rebuilds the missing feeds of those who are likely to come in the next."""

import asyncio

from candidates.sources.stored_feed import complete_feed
from candidates.viewer import load_feed_viewer
from feed_server.workers.delivery.progress import Progress
from feed_server.workers.warming.habits import likely_visitors, telling_hours
from feed_server.workers.warming.visits import Visits
from feed_storage.caches import Caches
from feed_storage.records.clock import HOUR, MINUTE, Clock

_LEAD = 10 * MINUTE
_BETWEEN_SECONDS = 0.01


class Warmer:
    def __init__(self, caches: Caches, progress: Progress, visits: Visits, clock: Clock, budget: int) -> None:
        self._caches, self._progress, self._visits, self._clock, self._budget = caches, progress, visits, clock, budget

    async def step(self) -> int:
        """Returns how many feeds it rebuilt."""
        redis, hour, rebuilt = self._caches.redis, (self._clock() + _LEAD) // HOUR, 0
        for partition in self._visits.held if redis.is_trusted else ():
            if await redis.call("SET", redis.keys.warming % (hour, partition), 1, "NX", "EX", 7200):
                if partition == 0:
                    await self._visits.forget_old()
                # All of an account's visits are in one partition, so each warms its own, on its share of the budget.
                if share := len(range(partition, self._budget, self._visits.partitions)):
                    rebuilt += await self._warm(partition, hour, share)
        return rebuilt

    async def _warm(self, partition: int, hour: int, budget: int) -> int:
        redis, visitors = self._caches.redis, await self._visits.read(partition, telling_hours(hour))
        rebuilt = 0
        for viewer in (await asyncio.to_thread(likely_visitors, hour, visitors)).tolist():
            if not await redis.call("EXISTS", redis.keys.feed % viewer):
                rebuilt += await self._rebuild(viewer)
                if rebuilt == budget:
                    break
                await asyncio.sleep(_BETWEEN_SECONDS)
        return rebuilt

    async def _rebuild(self, number: int) -> bool:
        if (await self._caches.profiles.one(number)).deleted:
            return False
        horizon = self._progress.horizon
        viewer, _ = await load_feed_viewer(self._caches, "", number, [])
        await complete_feed(self._caches, viewer, None, horizon)
        return bool(len(viewer.graph.following))

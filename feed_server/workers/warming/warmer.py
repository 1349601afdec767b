"""Once an hour, one worker rebuilds the missing feeds of those who are likely to come in the next."""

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
        redis, hour = self._caches.redis, (self._clock() + _LEAD) // HOUR
        await self._visits.save()
        if not (
            self._budget
            and redis.is_trusted
            and await redis.call("SET", redis.keys.warming % hour, 1, "NX", "EX", 7200)
        ):
            return 0
        await self._visits.forget_old()
        likely = await asyncio.to_thread(likely_visitors, hour, await self._visits.read(telling_hours(hour)))
        rebuilt = 0
        for viewer in likely.tolist():
            if not await redis.call("EXISTS", redis.keys.feed % viewer):
                rebuilt += await self._rebuild(viewer)
                if rebuilt == self._budget:
                    break
                await asyncio.sleep(_BETWEEN_SECONDS)
        return rebuilt

    async def _rebuild(self, number: int) -> bool:
        horizon = self._progress.horizon
        viewer, _ = await load_feed_viewer(self._caches, "", number, [])
        await complete_feed(self._caches, viewer, None, horizon)
        return bool(len(viewer.graph.following))

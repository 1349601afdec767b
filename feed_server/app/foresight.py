"""The worker's jobs that look ahead from the history: trends, and warming feeds."""

from feed_server.app.core import Core
from feed_server.workers.history_tail import Tail
from feed_server.workers.trending.counting import TrendCounter
from feed_server.workers.warming.visits import Visits
from feed_server.workers.warming.warmer import Warmer

TRENDS_SECONDS = 2
_WARMING_SECONDS = 60


def start_foresight(core: Core) -> None:
    trends, visits = TrendCounter(core.caches, core.clock), Visits(core.blobs, core.clock)
    tail = Tail(core.store.history, trends.take, visits.take)

    async def follow() -> bool:
        if not (has_more := await tail.step()):
            await trends.publish()
        return has_more

    core.tasks.repeat(follow, TRENDS_SECONDS)
    warmer = Warmer(core.caches, core.progress, visits, core.clock, core.settings.warm_feeds_per_hour)
    core.tasks.repeat(warmer.step, _WARMING_SECONDS)

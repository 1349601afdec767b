"""Starts the background work that no command waits for: trends, warming and erasure."""

from feed_server.app.archiving import open_archive_writer
from feed_server.app.core import Core
from feed_server.app.media import open_attachments
from feed_server.community.accounts import recently_erased
from feed_server.community.accounts.leaving import Leaving
from feed_server.workers.change_watch import ChangeWatch
from feed_server.workers.erasure import eraser
from feed_server.workers.erasure.eraser import Eraser
from feed_server.workers.erasure.steps import ErasureSteps
from feed_server.workers.history_tail import HistoryTail
from feed_server.workers.trending.counting import TrendCounter
from feed_server.workers.warming.visits import Visits
from feed_server.workers.warming.warmer import Warmer

TRENDS_SECONDS = 2
_WARMING_SECONDS = 60


def start_trends_and_warming(core: Core) -> None:
    """Both follow the history, so they share one reader of it."""
    trends = TrendCounter(core.caches, core.clock, ChangeWatch(core.store.outbox, core.progress))
    visits = Visits(core.blobs, core.clock)
    tail = HistoryTail(core.store.history, trends.take, visits.take)

    async def follow() -> bool:
        if not (has_more := await tail.step()):
            await trends.publish()
        return has_more

    core.tasks.repeat(follow, TRENDS_SECONDS)
    warmer = Warmer(core.caches, core.progress, visits, core.clock, core.settings.warm_feeds_per_hour)
    core.tasks.repeat(warmer.step, _WARMING_SECONDS)


def open_eraser(core: Core) -> Eraser:
    # Release 0.1.0 left an import's staged rows behind when it was killed, and they may hold an erased account's text.
    (core.settings.data_dir / "importing" / "stage.sqlite").unlink(missing_ok=True)
    archive, erase_media = open_archive_writer(core), open_attachments(core).erase
    steps = ErasureSteps(core.caches, core.committer, core.blobs, core.activity, archive, erase_media, core.clock)
    return Eraser(Leaving(core.caches, core.committer), steps, core.clock)


def start_erasing(core: Core) -> None:
    """Only for a long-running worker. A command that began a round of erasure would exit while holding it."""
    core.tasks.repeat(open_eraser(core).step, eraser.POLL_SECONDS)
    core.tasks.repeat(recently_erased.RecentlyErased(core.store, core.clock).forget_old, recently_erased.FORGET_SECONDS)

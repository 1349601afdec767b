"""Starts the background work that no command waits for: trends, warming, guardrails and erasure."""

from time import monotonic

from feed_server.app.archiving import open_archive_writer
from feed_server.app.core import Core
from feed_server.app.media import open_attachments
from feed_server.app.ranking import sources_of
from feed_server.community.accounts import recently_erased
from feed_server.community.accounts.leaving import Leaving
from feed_server.experiments.guardrails import CHECK_SECONDS, TIDY_SECONDS, Guardrails
from feed_server.experiments.watching import ExperimentWatch
from feed_server.workers.change_watch import ChangeWatch
from feed_server.workers.checkpointing import CheckpointedConsumer
from feed_server.workers.erasure import eraser
from feed_server.workers.erasure.eraser import Eraser
from feed_server.workers.erasure.steps import ErasureSteps
from feed_server.workers.trending.counting import TrendCounter
from feed_server.workers.warming.visits import Visits
from feed_server.workers.warming.warmer import Warmer
from feed_storage.activity.contract import UPKEEP

TRENDS_SECONDS = 2
_WARMING_SECONDS = 60


def start_upkeep(core: Core) -> None:
    """Trends, warming and guardrails all follow the activity log, so they share one consumer of it."""
    trends = TrendCounter(core.caches, core.clock, ChangeWatch(core.store.outbox, core.progress))
    visits, watch = Visits(core.blobs, core.clock), ExperimentWatch(sources_of(core))
    consumer = CheckpointedConsumer(
        core.activity, core.activity.consumer(UPKEEP), core.blobs, core.clock, watch, visits, trends
    )
    published = monotonic()

    async def follow() -> bool:
        nonlocal published
        has_more = await consumer.step()
        if not has_more or monotonic() > published + TRENDS_SECONDS:
            await watch.file()
            await trends.publish()
            published = monotonic()
        return has_more

    core.tasks.repeat(follow, TRENDS_SECONDS)
    guardrails = Guardrails(sources_of(core), core.redis, watch)
    core.tasks.repeat(guardrails.check, CHECK_SECONDS)
    core.tasks.repeat(guardrails.tidy, TIDY_SECONDS)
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

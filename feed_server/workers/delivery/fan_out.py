"""A worker that appends posts to the stored feeds of their authors' followers."""

import asyncio
import secrets
from time import monotonic

import structlog

from feed_server.meters import Meters
from feed_storage.records.changes import Change, Stale
from feed_storage.records.clock import SECOND, Clock
from feed_storage.records.ids import IMPORT_GENERATORS, SEQUENCE_BITS, id_at, time_of
from feed_storage.redis.feeds import Feeds
from feed_storage.redis.queue import Job, Queue, Size, Taken
from feed_storage.store.contract import Store, Ties

BATCH = 2000
ATTEMPTS = 5
RETRY_AFTER_MS = 2000
# How many jobs run at once: enough to hide a remote store's latency, and few enough that pages don't wait behind the
# appends.
_SIDE_BY_SIDE = 4
_JOBS = {Size.SMALL: 64, Size.LARGE: 2}
# A replay starts 5 s before the last change that Redis is known to have, so it covers any change this recent.
_SURELY_REPLAYED = 2 * SECOND
_UNLEASED_IDS = len(IMPORT_GENERATORS) << SEQUENCE_BITS

log = structlog.get_logger()


async def deliver(job: Job, ties: Ties, feeds: Feeds) -> tuple[int, Job | None]:
    """Appends the entry for one batch of followers. Returns their number, and a job for the next batch if any."""
    followers = (await ties.followers(job.author, job.after, BATCH)).tolist()
    if followers:
        await feeds.append(followers, job.entry)
    return len(followers), Job(job.change, job.author, job.entry, followers[-1]) if len(followers) == BATCH else None


class FanOut:
    """A job that runs twice does no harm, since readers drop duplicates and decide visibility themselves."""

    def __init__(
        self,
        store: Store,
        feeds: Feeds,
        queue: Queue,
        size: Size,
        meters: Meters,
        clock: Clock,
        retry_after_ms: int = RETRY_AFTER_MS,
    ) -> None:
        self._store, self._feeds, self._queue = store, feeds, queue
        self._size, self._retry_after_ms = size, retry_after_ms
        self._meters, self._clock = meters, clock

    async def step(self) -> bool:
        """Takes a few jobs, and delivers each to one batch of followers. Returns whether there was work."""
        started, room = monotonic(), asyncio.Semaphore(_SIDE_BY_SIDE)
        jobs = await self._queue.take(self._size, _JOBS[self._size], self._retry_after_ms)
        done: list[tuple[Taken, Job | None]] = []
        finished: list[Job] = []

        async def attempt(taken: Taken) -> int:
            try:
                async with room:
                    reached, rest = await deliver(taken.job, self._store.ties, self._feeds)
            except Exception as error:
                log.warning("delivery failed", entry=taken.job.change, attempt=taken.attempt, cause=str(error))
                if taken.attempt >= ATTEMPTS:
                    await self._store.outbox.bury(taken.job.change, str(error))
                    done.append((taken, None))
                return 0
            done.append((taken, rest))
            if not rest:
                finished.append(taken.job)
            return reached

        appends = sum(await asyncio.gather(*map(attempt, jobs)))
        if finished:
            await self._leave_receipts(finished)
            await self._store.outbox.finish([job.change for job in finished])
        if done:
            await self._queue.settle(self._size, done)
            self._measure(appends, monotonic() - started, finished)
        return bool(jobs)

    async def _leave_receipts(self, finished: list[Job]) -> None:
        """Records each dead letter that was delivered at last as a new, finished change, called a receipt.

        If Redis fails over to an older copy, the outbox is replayed from a recent ID. A dead letter's own ID is too old
        for that, so without the receipt its delivery would be lost.
        """
        store, recent = self._store, id_at(self._clock() - _SURELY_REPLAYED)
        if late := [job for job in finished if job.change < recent]:
            buried = set((await store.outbox.undelivered_authors()).tolist())
            for job in late:
                if job.author in buried:
                    # The receipt takes a random ID from the generators reserved for imports. Every other change in the
                    # outbox has an ID from a leased generator, so it can't collide with any of those.
                    receipt = id_at(self._clock(), IMPORT_GENERATORS.start) + secrets.randbelow(_UNLEASED_IDS)
                    await store.actions.record([], Change(receipt, Stale(), job.author, job.entry))
                    await store.outbox.finish([receipt])

    def _measure(self, appends: int, seconds: float, finished: list[Job]) -> None:
        queue, now = self._size.name.lower(), self._clock()
        self._meters.count(("fan_out_appends", queue), appends)
        self._meters.count(("fan_out_busy_seconds", queue), seconds)
        for job in finished:
            self._meters.time(("delivery_seconds", queue), max(now - time_of(job.change), 0) / SECOND)

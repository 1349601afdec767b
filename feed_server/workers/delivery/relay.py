"""Takes changes from the outbox, deletes the cache keys that they outdate, and queues their fan-out by size."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable

import structlog

from feed_server.workers.delivery.fan_out import BATCH
from feed_server.workers.delivery.listing import ListDelivery
from feed_server.workers.delivery.sharing import RelayGroup
from feed_storage.caches import Caches
from feed_storage.records.changes import Change
from feed_storage.records.clock import SECOND, Clock
from feed_storage.records.ids import id_at
from feed_storage.redis.queue import Job, Queue, Size

_CHANGES = 1000
_FRESH = 2 * SECOND

log = structlog.get_logger()


class Relay:
    """Has no state to lose: an unfinished change that has no job in Redis is simply relayed again."""

    def __init__(
        self,
        caches: Caches,
        queue: Queue,
        clock: Clock,
        celebrity_threshold: int,
        follow_up: Callable[[Change], Awaitable[None]],
        applied: deque[int],
    ) -> None:
        """`applied` is where this process's `Committer` notes the changes that need nothing more."""
        self._follow_up, self._applied = follow_up, applied
        self._caches, self._store, self._queue = caches, caches.store, queue
        self._clock, self._celebrity_threshold = clock, celebrity_threshold
        self._lists = ListDelivery(caches)
        # This relay takes the whole outbox unless someone keeps renewing its place in the group.
        self.group = RelayGroup(caches.redis)
        # Wake the fan-out workers of this process.
        self.queued = {size: asyncio.Event() for size in Size}

    async def fresh(self) -> None:
        """Relays only the newest changes, so that they need not wait for a sweep through a long backlog."""
        await self._relay_after(id_at(self._clock() - _FRESH))

    async def sweep(self) -> None:
        await self._relay_after(0)

    async def _relay_after(self, after: int) -> None:
        redis, outbox = self._caches.redis, self._store.outbox
        while redis.is_trusted and (ids := (await outbox.pending(_CHANGES, after, self.group.share)).tolist()):
            if absent := await self._queue.absent(await self._finish_applied(ids)):
                await self._relay(absent)
            if len(ids) < _CHANGES:
                return
            after = ids[-1]

    async def _finish_applied(self, ids: list[int]) -> list[int]:
        """Returns the other IDs."""
        applied = set(self._applied)
        self._applied.clear()
        self._applied.extend(change for change in applied if change > ids[-1])
        if finished := applied.intersection(ids):
            await self._store.outbox.finish(finished)
        return [change for change in ids if change not in finished]

    async def _relay(self, ids: list[int]) -> None:
        changes = await self._store.outbox.get(ids)
        await self._caches.forget(*(change.stale for change in changes))
        changes = [change for change in changes if not change.follow_up or await self._followed_up(change)]
        await self._lists.deliver(changes)
        authors = {change.author for change in changes if change.entry}
        followers = await self._store.ties.follower_counts(authors) if authors else {}
        if celebrities := {author for author, count in followers.items() if count >= self._celebrity_threshold}:
            await self._store.outbox.add_celebrities(celebrities)
        jobs: dict[Size, list[Job]] = {}
        finished = []
        for change in changes:
            if change.entry and change.author not in celebrities:
                size = Size.SMALL if followers.get(change.author, 0) < BATCH else Size.LARGE
                jobs.setdefault(size, []).append(Job(change.id, change.author, change.entry))
            else:
                finished.append(change.id)
        for size, queued in jobs.items():
            await self._queue.add(size, queued)
            self.queued[size].set()
        if finished:
            await self._store.outbox.finish(finished)

    async def _followed_up(self, change: Change) -> bool:
        """Returns False if the follow-up failed. The next sweep tries it again, and other changes go ahead."""
        try:
            await self._follow_up(change)
        except Exception as error:
            log.warning("following up a post failed", post=change.follow_up, cause=str(error))
            return False
        return True

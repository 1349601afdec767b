"""The path of every write: take an ID, commit with an outbox row, then tell Redis."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from feed_storage.caches import Caches
from feed_storage.errors import Unavailable
from feed_storage.records.changes import Stale
from feed_storage.redis.connection import RedisDown
from feed_storage.store.id_generator import IdGenerator
from feed_storage.tasks import Tasks

T = TypeVar("T")


class Committer:
    def __init__(self, caches: Caches, ids: IdGenerator, tasks: Tasks) -> None:
        self._caches, self._ids, self._tasks = caches, ids, tasks
        # Wakes a relay in this process.
        self.committed = asyncio.Event()

    async def commit(self, stale: Stale, write: Callable[[int], Awaitable[T]], *, takes_away: bool = False) -> T:
        """`write` gets a fresh ID, and must store a `Change` with that ID and this `stale`.

        A write that `takes_away` is `Unavailable` until Redis knows of it. The outbox finishes it all the same.
        """
        return await self._tasks.finish(self._commit(stale, write, takes_away))

    async def _commit(self, stale: Stale, write: Callable[[int], Awaitable[T]], takes_away: bool) -> T:
        async with self._ids.issue() as change_id:
            result = await write(change_id)
        self.committed.set()
        try:
            await self._caches.forget(stale)
        except RedisDown as error:
            if takes_away:
                message = "the change is stored, but Redis could not be told; try again to be sure it is in force"
                raise Unavailable(message) from error
        return result

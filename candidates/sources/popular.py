"""The posts that most accounts engaged with lately, and the newest public ones. The same for every viewer."""

import asyncio
from math import inf
from time import monotonic

from candidates.sources import SourceRequest
from feed_storage.caches import Caches, each
from feed_storage.caches.cache import Cache
from feed_storage.records.entries import NO_ENTRIES, Entries, Reason
from feed_storage.tasks import Tasks

_ENGAGEMENTS = 2000
_POPULAR = 100
_NEWEST = 200


class PopularOrNewest:
    """A process uses a list for up to `seconds`, and fetches the next meanwhile, so a busy one never waits for it."""

    def __init__(self, caches: Caches, tasks: Tasks, seconds: int) -> None:
        self._store, self._tasks, self._seconds = caches.store, tasks, seconds
        self._shared = Cache(
            caches.redis, caches.redis.keys.popular, seconds, each(self._load), Entries.pack, Entries.unpack
        )
        self._entries, self._fetched = NO_ENTRIES, -inf
        self._fetching: asyncio.Task[None] | None = None

    async def __call__(self, _: SourceRequest) -> Entries:
        age = monotonic() - self._fetched
        if age > self._seconds / 2:
            if not self._fetching or self._fetching.done():
                self._fetching = self._tasks.start(self._fetch())
            if age > self._seconds:
                await asyncio.shield(self._fetching)
        return self._entries

    async def _fetch(self) -> None:
        self._entries, self._fetched = await self._shared.one(0), monotonic()

    async def _load(self, _: int) -> Entries:
        popular = await self._store.history.popular(_ENGAGEMENTS, _POPULAR)
        newest = await self._store.posts.newest_public(_NEWEST)
        return Entries.join(
            [popular.where(popular.flags == 0).recommended(Reason.POPULAR), newest.recommended(Reason.NEWEST)]
        )

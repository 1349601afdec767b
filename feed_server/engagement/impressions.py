"""Impressions that are inferred from paging. They reach the store off the request path, and may be dropped."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from feed_storage.caches import Caches
from feed_storage.records.activity import IMPRESSION, activity_key, done_to
from feed_storage.records.clock import Clock
from feed_storage.redis.connection import RedisDown

_WAITING_PAGES = 5000


class _SeenPage(NamedTuple):
    viewer: int
    posts: Sequence[int]
    request_id: str
    time: int


class Impressions:
    def __init__(self, caches: Caches, clock: Clock) -> None:
        self._caches, self._clock = caches, clock
        self._waiting: list[_SeenPage] = []
        self.dropped = 0

    async def infer(self, viewer: int, posts: Sequence[int], request_id: str) -> None:
        with suppress(RedisDown):
            await self._caches.mark_seen({viewer: posts})
        if viewer < 0:
            # Reading doesn't create an account, so there is nobody to store them under.
            return
        if len(self._waiting) < _WAITING_PAGES:
            self._waiting.append(_SeenPage(viewer, posts, request_id, self._clock()))
        else:
            self.dropped += len(posts)

    async def flush(self) -> None:
        """Pages stay waiting until they are stored, and storing one twice does no harm."""
        if not (pages := self._waiting[:]):
            return
        posts = await self._caches.posts.get(list({post for page in pages for post in page.posts}))
        activity = [
            done_to(posts[post], IMPRESSION, viewer, time, activity_key(request_id, post), request_id=request_id)
            for viewer, shown, request_id, time in pages
            for post in shown
            if post in posts
        ]
        await self._caches.store.history.record(activity, None)
        del self._waiting[: len(pages)]

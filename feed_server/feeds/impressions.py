"""Impressions that are inferred from paging. They reach the store off the request path, and may be dropped."""

import struct
from collections.abc import Sequence

from msgspec import Struct

from feed_storage.caches import Caches
from feed_storage.records.activity import IMPRESSION, done_to
from feed_storage.records.clock import Clock
from feed_storage.records.ids import TIME_SHIFT

_WAITING_PAGES = 5000
# A post has one for each session. Keys that begin with a time are much cheaper to store than scattered ones.
_key = struct.Struct(">qq").pack


class _SeenPage(Struct, frozen=True):
    viewer: int
    posts: Sequence[int]
    session: int
    time: int


class Impressions:
    def __init__(self, caches: Caches, clock: Clock) -> None:
        self._caches, self._clock = caches, clock
        self._waiting: list[_SeenPage] = []
        self.dropped = 0

    def infer(self, viewer: int, posts: Sequence[int], session: int, began: int) -> None:
        self._caches.tell_seen(viewer, posts)
        if viewer < 0:
            # Reading doesn't create an account, so there is nobody to store them under.
            return
        if len(self._waiting) < _WAITING_PAGES:
            self._waiting.append(_SeenPage(viewer, posts, began ^ session % 2**TIME_SHIFT, self._clock()))
        else:
            self.dropped += len(posts)

    async def flush(self) -> None:
        """Pages stay waiting until they are stored, and storing one twice does no harm."""
        if not (pages := self._waiting[:]):
            return
        posts = await self._caches.posts.mirrored(list({post for page in pages for post in page.posts}))
        activity = [
            done_to(posts[post], IMPRESSION, page.viewer, page.time, _key(page.session, post))
            for page in pages
            for post in page.posts
            if post in posts
        ]
        await self._caches.store.history.record(activity, None)
        del self._waiting[: len(pages)]

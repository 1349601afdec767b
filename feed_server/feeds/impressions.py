"""Impressions that are inferred from paging. They reach the activity log off the request path, and may be dropped."""

import struct
from collections.abc import Iterable, Sequence
from contextlib import suppress

from msgspec import Struct

from feed_storage.activity.contract import ActivityLog
from feed_storage.caches import Caches
from feed_storage.errors import Unavailable
from feed_storage.records.clock import Clock
from feed_storage.records.impressions import Impressions, pack_int, pack_shown
from feed_storage.records.posts import Post

_WAITING_PAGES = 5000
_KNOWN_POSTS = 30_000
_pack_key = struct.Struct("<qq").pack


class _SeenPage(Struct, frozen=True, gc=False):
    key: bytes
    viewer: int
    posts: Sequence[int]
    time: int


class InferredImpressions:
    def __init__(self, caches: Caches, log: ActivityLog, clock: Clock) -> None:
        self._caches, self._log, self._clock = caches, log, clock
        self._waiting: list[_SeenPage] = []
        # `pack_shown` of posts that this process has served. It never changes, so it needs no invalidation.
        self._shown: dict[int, bytes] = {}
        self.dropped = 0

    def expect(self, posts: Iterable[Post]) -> None:
        """Notes a page's posts, so that they need not be read again if the next page is asked of this process."""
        if len(self._shown) > _KNOWN_POSTS:
            self._shown = {}
        shown = self._shown
        for post in posts:
            if post.id not in shown:
                shown[post.id] = pack_shown(post)

    def infer(self, viewer: int, posts: Sequence[int], session: int, served: int) -> None:
        """The posts are the last of the `served` that the session has shown. A page counts once in its session."""
        self._caches.tell_seen(viewer, posts)
        if viewer < 0:
            # Reading doesn't create an account, so there is nobody to store them under.
            return
        if len(self._waiting) < _WAITING_PAGES:
            key = _pack_key(session, served - len(posts))
            self._waiting.append(_SeenPage(key, viewer, posts, self._clock()))
        else:
            self.dropped += len(posts)

    async def flush(self) -> None:
        """Pages stay waiting until the log has them, and sending one twice does no harm."""
        if not (pages := self._waiting[:]):
            return
        shown = self._shown
        if unknown := {post for page in pages for post in page.posts}.difference(shown):
            shown |= {post.id: pack_shown(post) for post in (await self._caches.posts.get(list(unknown))).values()}
        records = []
        for page in pages:
            if posts := list(filter(None, map(shown.get, page.posts))):
                records.append(Impressions(page.key, page.viewer, b"".join(posts), pack_int(page.time) * len(posts)))
        await self._log.append(records)
        del self._waiting[: len(pages)]

    async def close(self) -> None:
        with suppress(Unavailable):
            await self.flush()
        self.dropped += sum(len(page.posts) for page in self._waiting)
        self._waiting = []

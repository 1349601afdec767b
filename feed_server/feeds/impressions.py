"""Impressions that are inferred from paging. They reach the activity log off the request path, and may be dropped."""

import struct
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate, chain, pairwise

import numpy as np
from msgspec import Struct

from feed_storage.activity.contract import ActivityLog
from feed_storage.caches import Caches
from feed_storage.errors import Unavailable
from feed_storage.records.clock import Clock
from feed_storage.records.ids import Ints
from feed_storage.records.impressions import SHOWN_POST, Impressions, pack_int, pack_shown

_WAITING_PAGES = 5000
# 8 MB, once all are in use.
_SLOTS = 1 << 18
_SPREAD = 0x2545F4914F6CDD1D
_NO_POST = bytes(8 * len(SHOWN_POST))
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
        # `SHOWN_POST` of recent posts, which never changes. A post takes the slot that its ID hashes to.
        self._recent = np.zeros((_SLOTS, len(SHOWN_POST)), "<i8")
        self.dropped = 0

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
        shown = await self._shown(np.fromiter(chain.from_iterable(page.posts for page in pages), np.int64))
        exists = shown[:, 0] != 0
        bounds = np.r_[0, exists.cumsum()][list(accumulate((len(page.posts) for page in pages), initial=0))]
        shown = shown.compress(exists, axis=0)
        records = [
            Impressions(page.key, page.viewer, shown[start:end].tobytes(), pack_int(page.time) * (end - start))
            for page, (start, end) in zip(pages, pairwise(bounds.tolist()), strict=True)
            if start < end
        ]
        await self._log.append(records)
        del self._waiting[: len(pages)]

    async def close(self) -> None:
        with suppress(Unavailable):
            await self.flush()
        self.dropped += sum(len(page.posts) for page in self._waiting)
        self._waiting = []

    async def _shown(self, ids: Ints) -> Ints:
        """A row of `SHOWN_POST` for each ID. It is zeros if there is no such post."""
        slots = (ids * _SPREAD >> 32) % _SLOTS
        rows = self._recent.take(slots, axis=0)
        if len(lacking := np.flatnonzero(rows[:, 0] != ids)):
            wanted = ids[lacking].tolist()
            # Serving a page has left its posts in the mirror.
            posts = map((await self._caches.posts.mirrored(set(wanted))).get, wanted)
            packed = b"".join([pack_shown(post) if post else _NO_POST for post in posts])
            self._recent[slots[lacking]] = rows[lacking] = np.frombuffer(packed, "<i8").reshape(len(wanted), -1)
        return rows

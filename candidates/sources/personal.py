"""The sources that go by the viewer's own history: their conversations, co-engagement, and their authors and tags.

All four are worked out together and cached as one value, which a page reads in the same round trip as the viewer.
"""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec import msgpack

from candidates.query import Query
from candidates.ranking_rows import RankingRowCache
from candidates.sets import is_in
from candidates.sources import Reason, Source, SourceRequest
from candidates.sources.authors import engaged_authors, latest_by
from candidates.sources.co_engagement import co_engaged
from candidates.trending.eligibility import counted_tags
from candidates.viewer import Viewer
from feature_store.arithmetic.computing import latest_posts
from feature_store.arithmetic.views import CONVERSATION
from feature_store.online import Affinity, OnlineFeatures
from feed_storage.caches import Caches
from feed_storage.records.entries import NO_ENTRIES, RECORD_BYTES, Entries
from feed_storage.records.ids import time_of
from feed_storage.redis.connection import RedisDown
from feed_storage.redis.mirrored import Kind, get_mirrored, prefetch

_REASONS = {
    "conversations": Reason.CONVERSATION,
    "co_engaged": Reason.CO_ENGAGED,
    "engaged_authors": Reason.ENGAGED_AUTHOR,
    "engaged_tags": Reason.ENGAGED_TAG,
}
_CONVERSATIONS = 12
_CO_ENGAGED = 50
_AUTHORS, _POSTS_OF_AN_AUTHOR = 8, 5
_POSTS_FOR_TAGS, _TAGS, _POSTS_OF_A_TAG = 24, 3, 15
# The value is kept this long, or until the viewer's history has grown by this share, as a new viewer's soon does.
_SECONDS, _GROWTH = 300, 1 / 8


class _Proposals(NamedTuple):
    # The `Affinity.size` that they were made from.
    history: int
    # In the order of `_REASONS`.
    parts: Sequence[Entries]

    def suit(self, affinity: Affinity) -> bool:
        return abs(affinity.size - self.history) <= self.history * _GROWTH

    def pack(self) -> bytes:
        return msgpack.encode([self.history, *(part.pack() for part in self.parts)])


def _unpack(packed: bytes) -> _Proposals:
    history, *parts = msgpack.decode(packed)
    return _Proposals(history, [Entries.unpack(part) if part else NO_ENTRIES for part in parts])


class PersonalSources:
    def __init__(self, caches: Caches, features: OnlineFeatures, rows: RankingRowCache) -> None:
        self.features, self._caches, self._rows = features, caches, rows
        self._kind = Kind(caches.redis.keys.personal, _unpack, _SECONDS)
        self.sources = {
            name: Source(name, partial(self._fetch, index), reason=reason, prefetch=self._prefetch)
            for index, (name, reason) in enumerate(_REASONS.items())
        }

    async def co_engaged(self, viewer: Viewer, affinity: Affinity, now: int) -> Entries:
        """Best first. A post's votes are halved at the median age of those that have any."""
        posts, votes = await co_engaged(self._caches, self.features, latest_posts(affinity.posts_row), viewer.number)
        if not len(posts):
            return NO_ENTRIES
        ages = np.maximum(now - time_of(posts), 1)
        posts = posts[(-votes / (ages + np.median(ages))).argsort(kind="stable")]
        return await self._rows.public_entries(posts[~is_in(posts, viewer.seen)][:_CO_ENGAGED])

    def _prefetch(self, caches: Caches, viewer: int) -> None:
        if viewer > 0:
            prefetch(caches.redis, [(self._kind, [viewer])])

    def _fetch(self, index: int, request: SourceRequest) -> Awaitable[Entries] | Entries:
        affinity = request.query.affinity
        if not (affinity and affinity.size):
            return NO_ENTRIES
        kept: _Proposals | None = request.caches.redis.mirror.shelf(self._kind).get(request.query.viewer.number)
        return kept.parts[index] if kept and kept.suit(affinity) else self._wait_for(index, request, affinity)

    async def _wait_for(self, index: int, request: SourceRequest, affinity: Affinity) -> Entries:
        # Cancelling the source that waits for it cancels it too, so it needs no other owner.
        request.personal = request.personal or asyncio.create_task(self._read(request.query, affinity))
        return (await request.personal)[index]

    async def _read(self, query: Query, affinity: Affinity) -> Sequence[Entries]:
        """No change deletes the value, so it needs none of the tokens with which a `Cache` is filled."""
        redis, viewer = self._caches.redis, query.viewer
        with suppress(RedisDown):
            [found] = await get_mirrored(redis, [(self._kind, [viewer.number])])
            kept: _Proposals | None = found.get(viewer.number)
            if kept and kept.suit(affinity):
                return kept.parts
        parts = await asyncio.gather(
            self._in_conversations(viewer, affinity),
            self.co_engaged(viewer, affinity, query.now),
            latest_by(self._caches, engaged_authors(viewer, affinity)[:_AUTHORS], _POSTS_OF_AN_AUTHOR),
            self._with_tags(viewer, affinity),
        )
        with suppress(RedisDown):
            key = self._kind.template % viewer.number
            await redis.call("SET", key, _Proposals(affinity.size, parts).pack(), "EX", _SECONDS)
        return parts

    async def _in_conversations(self, viewer: Viewer, affinity: Affinity) -> Entries:
        """The first and the latest posts of the conversations in which the viewer last did something."""
        joined = affinity.conversations
        roots = joined["conversation"][(-joined["last_touched"]).argsort(kind="stable")[:_CONVERSATIONS]]
        posts = np.union1d(roots, CONVERSATION.latest_ids(await self.features.records(CONVERSATION, roots)))
        return await self._rows.public_entries(posts[(posts > 0) & ~is_in(posts, viewer.seen)])

    async def _with_tags(self, viewer: Viewer, affinity: Affinity) -> Entries:
        """The newest posts of the tags that most of the viewer's latest posts have."""
        ids = latest_posts(affinity.posts_row)[::-1][:_POSTS_FOR_TAGS].tolist()
        posts, followed = await self._caches.posts.mirrored_once(ids), viewer.preferences.followed_tags
        tags = (tag for post in ids if post in posts for tag in counted_tags(posts[post]))
        counts = Counter(tag for tag in tags if tag not in followed)
        lists = await self._caches.tag_lists.newest([tag for tag, _ in counts.most_common(_TAGS)])
        return Entries.unpack(b"".join(each[: _POSTS_OF_A_TAG * RECORD_BYTES] for each in lists)).newest_first()

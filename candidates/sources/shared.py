"""The lists that are the same for every viewer, and so are made once for all of them."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from functools import lru_cache, partial
from math import inf
from time import monotonic
from typing import Generic, Protocol, TypeVar

import numpy as np

from candidates.active_posts import ACTIVE_EVENTS, NEWEST_WITH_SIGNALS, NO_ACTIVE_POSTS, ActivePosts, active_posts
from candidates.hydration import PostHydrator
from candidates.sets import is_first, is_in
from candidates.trending.eligibility import engagement_counts, hydrator_for_stranger
from feature_store.arithmetic import Events
from feature_store.arithmetic.views import POST_STATS
from feature_store.online import OnlineFeatures
from feed_storage.caches import Caches, each
from feed_storage.caches.cache import Cache
from feed_storage.records.activity import Engagement
from feed_storage.records.entries import NO_ENTRIES, Entries
from feed_storage.records.ids import MAX_ID
from feed_storage.records.post_lists import PUBLIC_POSTS, list_number
from feed_storage.tasks import Tasks

Row = TypeVar("Row")
Value = TypeVar("Value")

NEWEST = 300
# If one author wrote over this share of them, the latest post of each of so many further authors is added.
_FLOOD, _CROWDED_OUT = 1 / 4, 100
_MOST_LISTS = 512
# To find enough that count, at most this many times as many are read.
_DEEPEST = 16
_CHECKED_AT_ONCE = 500
# A list that takes more engagements than this to make is kept longer, in proportion.
_CHEAP = 400
# The key of the active posts, among the numbers of post lists.
_ACTIVE = 0


class SharedLists(Protocol):
    """Each method gives its list at once if that is at hand."""

    @property
    def latest_active(self) -> ActivePosts:
        """What `active` last gave."""

    def active(self) -> Awaitable[ActivePosts] | ActivePosts: ...

    def newest(self, key: str) -> Awaitable[Entries] | Entries:
        """The `NEWEST` posts of a post list that a stranger may see."""


async def active_posts_of(events: Events, caches: Caches, features: OnlineFeatures) -> ActivePosts:
    newest = await caches.store.post_lists.newest([PUBLIC_POSTS], MAX_ID, NEWEST_WITH_SIGNALS)
    return await active_posts(events, newest.id, partial(features.records, POST_STATS))


class LiveLists:
    """The `SharedLists` of a running server. They are made from the store, so no worker need have seen the events."""

    def __init__(self, caches: Caches, features: OnlineFeatures, tasks: Tasks, seconds: int) -> None:
        self._caches, self._features, self._tasks, self._seconds = caches, features, tasks, seconds
        self._engagements = _Latest(ACTIVE_EVENTS, caches.store.actions.engagements, _counting_engagements)
        cache = self._cache(self._make_active, ActivePosts.pack, ActivePosts.unpack)
        self._active = _SharedList(cache, _ACTIVE, tasks, NO_ACTIVE_POSTS, lambda: self._engagements.checked / _CHEAP)
        self._newest = lru_cache(_MOST_LISTS)(self._share_newest)

    @property
    def latest_active(self) -> ActivePosts:
        return self._active.value

    def active(self) -> Awaitable[ActivePosts] | ActivePosts:
        return self._active.fetch()

    def newest(self, key: str) -> Awaitable[Entries] | Entries:
        return self._newest(key).fetch()

    async def warm(self) -> None:
        """From cold caches the active posts can take longer than a page has, so a server makes them as it starts."""
        made = await self._make_active()
        if self._active.value is NO_ACTIVE_POSTS:
            self._active.value = made

    async def _make_active(self) -> ActivePosts:
        hydrator = await hydrator_for_stranger(self._caches)
        rows = []
        for one in await self._engagements.that_count(hydrator):
            post = hydrator.posts[one.post]
            rows.append((one.time, one.account, 0, post.id, post.author, post.root, 0, 0))
            if one.through and hydrator.posts[one.through].parent:
                rows.append((one.time, one.account, 0, one.through, one.account, post.root, 0, 0))
        events = Events(*np.array(rows, np.int64).reshape(-1, len(Events._fields)).T)
        return await active_posts_of(events, self._caches, self._features)

    def _share_newest(self, key: str) -> "_SharedList[Entries]":
        listed = partial(self._caches.store.post_lists.newest, [key])

        async def read(limit: int) -> list[int]:
            posts: list[int] = (await listed(MAX_ID, limit)).id.tolist()
            return posts

        async def make() -> Entries:
            hydrator = await hydrator_for_stranger(self._caches)
            posts = await latest.that_count(hydrator)
            authors = Counter(hydrator.posts[post].author for post in posts)
            if len(posts) == NEWEST and max(authors.values()) > NEWEST * _FLOOD:
                older = await listed(posts[-1] - 1, NEWEST * _DEEPEST)
                older = older.where(is_first(older.author) & ~is_in(older.author, np.array(list(authors))))
                posts += await _public_posts(hydrator, older.id[:_CROWDED_OUT].tolist())
            return Entries.of(hydrator.posts[post] for post in posts)

        latest, cache = _Latest(NEWEST, read, _public_posts), self._cache(make, Entries.pack, Entries.unpack)
        return _SharedList(cache, list_number(key), self._tasks, NO_ENTRIES, lambda: latest.depth)

    def _cache(
        self, make: Callable[[], Awaitable[Value]], pack: Callable[[Value], bytes], unpack: Callable[[bytes], Value]
    ) -> Cache[Value]:
        redis = self._caches.redis
        return Cache(redis, redis.keys.shared_list, self._seconds, each(lambda _: make()), pack, unpack)


class _SharedList(Generic[Value]):
    """A process uses a list for its cache's time, and fetches the next meanwhile, so a busy one never waits for it.

    Where there is much activity, or most of it is private, the list takes longer to make, by the factor `depth`. It is
    then kept longer, and no page waits for it.
    """

    def __init__(
        self, cache: Cache[Value], number: int, tasks: Tasks, empty: Value, depth: Callable[[], float]
    ) -> None:
        self._cache, self._number, self._tasks, self._depth = cache, number, tasks, depth
        self.value, self._fetched = empty, -inf
        self._fetching: asyncio.Task[Value] | None = None

    def fetch(self) -> Awaitable[Value] | Value:
        age, depth, seconds = monotonic() - self._fetched, max(self._depth(), 1), self._cache.seconds
        if age > seconds * max(depth - 1, 0.5):
            if not self._fetching or self._fetching.done():
                self._fetching = self._tasks.start(self._refresh())
            if age > seconds and depth <= 2:
                return asyncio.shield(self._fetching)
        return self.value

    async def _refresh(self) -> Value:
        self.value, self._fetched = await self._cache.one(self._number), monotonic()
        return self.value


class _Latest(Generic[Row]):
    """Finds the latest rows that count. It reads past those that don't, so that they push out none that do."""

    def __init__(
        self,
        wanted: int,
        read: Callable[[int], Awaitable[Sequence[Row]]],
        counting: Callable[[PostHydrator, Sequence[Row]], Awaitable[list[Row]]],
    ) -> None:
        self._wanted, self._read, self._counting = wanted, read, counting
        # How many rows it last had to check for each one that it wanted. The next search begins from that.
        self.depth = 1.0
        self.checked = 0

    async def that_count(self, hydrator: PostHydrator) -> list[Row]:
        most = self._wanted * _DEEPEST
        limit = min(int(self._wanted * self.depth * 1.25), most)
        while True:
            rows, found, checked = await self._read(limit), list[Row](), 0
            while checked < len(rows) and len(found) < self._wanted:
                batch = rows[checked : checked + min(_CHECKED_AT_ONCE, self._wanted)]
                found += await self._counting(hydrator, batch)
                checked += len(batch)
                # The mirror answers without a pause, and requests must not wait for all of this.
                await asyncio.sleep(0)
            if len(found) >= self._wanted or len(rows) < limit or limit == most:
                self.depth, self.checked = max(checked / self._wanted, 1), checked
                return found[: self._wanted]
            limit = min(limit * 4, most)


async def _counting_engagements(hydrator: PostHydrator, engagements: Sequence[Engagement]) -> list[Engagement]:
    posts = {each.post for each in engagements}
    await hydrator.load(
        posts.union(each.through for each in engagements if each.through),
        accounts={each.account for each in engagements},
    )
    public = {post for post in posts if hydrator.is_public(post)}
    return [
        each
        for each in engagements
        if each.post in public and not each.is_undone and engagement_counts(hydrator, each.account, each.through)
    ]


async def _public_posts(hydrator: PostHydrator, posts: Sequence[int]) -> list[int]:
    await hydrator.load(posts)
    return [post for post in posts if hydrator.is_public(post)]

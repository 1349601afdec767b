"""The posts that most accounts engaged with lately, and the newest public ones. The same for every viewer."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from functools import lru_cache
from math import inf
from time import monotonic
from typing import Generic, TypeVar

from candidates.hydration import PostHydrator
from candidates.sources import Reason, Source, SourceRequest
from candidates.sources.everyone import ListsOf, lists_by_language
from candidates.trending.eligibility import engagement_counts, hydrator_for_stranger
from feed_storage.caches import Caches, each
from feed_storage.caches.cache import Cache
from feed_storage.records.activity import Engagement
from feed_storage.records.entries import FILLER, NO_ENTRIES, Entries
from feed_storage.records.ids import MAX_ID
from feed_storage.records.post_lists import PUBLIC_POSTS, list_number
from feed_storage.tasks import Tasks

Row = TypeVar("Row")

_ENGAGEMENTS = 2000
_POPULAR = 100
_NEWEST = 200
_MOST_LISTS = 512
# To find that many that count, at most this many times as many are read.
_DEEPEST = 16
_CHECKED_AT_ONCE = 500
# A list that takes more engagements than this to make is kept longer, in proportion.
_CHEAP = 200


def popular(caches: Caches, tasks: Tasks, seconds: int) -> Source:
    engagements = _Latest(_ENGAGEMENTS, caches.store.actions.engagements, _counting_engagements)

    async def load(hydrator: PostHydrator) -> list[int]:
        pairs = {(each.post, each.account) for each in await engagements.that_count(hydrator)}
        accounts = Counter(post for post, _ in pairs if not hydrator.posts[post].ancestors)
        return sorted(accounts, key=lambda post: (accounts[post], post), reverse=True)[:_POPULAR]

    shared = _SharedList(caches, tasks, seconds, Reason.POPULAR, load, lambda: engagements.checked / _CHEAP)
    return Source("popular", shared.fetch, reason=Reason.POPULAR)


class NewestPosts:
    """The newest public posts, but no replies, of any post list."""

    def __init__(self, caches: Caches, tasks: Tasks, seconds: int) -> None:
        self._caches, self._tasks, self._seconds = caches, tasks, seconds
        self._shared = lru_cache(_MOST_LISTS)(self._share)

    def source(self, lists_of: ListsOf = lists_by_language) -> Source:
        def fetch(request: SourceRequest) -> Awaitable[Entries] | Entries:
            answers = [self._shared(key).fetch(request) for key in lists_of(request.query)]
            if len(at_hand := [each for each in answers if isinstance(each, Entries)]) == len(answers):
                return _newest_of(at_hand)
            return joined(answers)

        async def joined(answers: list[Awaitable[Entries] | Entries]) -> Entries:
            return _newest_of([each if isinstance(each, Entries) else await each for each in answers])

        return Source("newest", fetch, FILLER, Reason.NEWEST)

    def _share(self, key: str) -> "_SharedList":
        store = self._caches.store

        async def read(limit: int) -> list[int]:
            listed = (
                store.posts.newest_public(limit)
                if key == PUBLIC_POSTS
                else store.post_lists.newest([key], MAX_ID, limit)
            )
            posts: list[int] = (await listed).id.tolist()
            return posts

        latest = _Latest(_NEWEST, read, _public_posts)
        return _SharedList(
            self._caches, self._tasks, self._seconds, list_number(key), latest.that_count, lambda: latest.depth
        )


def _newest_of(lists: list[Entries]) -> Entries:
    return lists[0] if len(lists) == 1 else Entries.join(lists).newest_first()[:_NEWEST]


class _SharedList:
    """A process uses a list for up to `seconds`, and fetches the next meanwhile, so a busy one never waits for it.

    Where there is much activity, or most of it is private, the list takes longer to make, by the factor `depth`. It is
    then kept longer, and no page waits for it.
    """

    def __init__(
        self,
        caches: Caches,
        tasks: Tasks,
        seconds: int,
        number: int,
        load: Callable[[PostHydrator], Awaitable[list[int]]],
        depth: Callable[[], float],
    ) -> None:
        async def make(_: int) -> Entries:
            hydrator = await hydrator_for_stranger(caches)
            return Entries.of(hydrator.posts[post] for post in await load(hydrator))

        self._tasks, self._seconds, self._number, self._depth = tasks, seconds, number, depth
        self._cache = Cache(caches.redis, caches.redis.keys.popular, seconds, each(make), Entries.pack, Entries.unpack)
        self._entries, self._fetched = NO_ENTRIES, -inf
        self._fetching: asyncio.Task[Entries] | None = None

    def fetch(self, _: SourceRequest) -> Awaitable[Entries] | Entries:
        age, depth = monotonic() - self._fetched, max(self._depth(), 1)
        if age > self._seconds * depth / 2:
            if not self._fetching or self._fetching.done():
                self._fetching = self._tasks.start(self._refresh())
            if age > self._seconds and depth <= 2:
                return asyncio.shield(self._fetching)
        return self._entries

    async def _refresh(self) -> Entries:
        self._entries, self._fetched = await self._cache.one(self._number), monotonic()
        return self._entries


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
        if each.post in public
        and not each.is_undone
        and each.account != hydrator.posts[each.post].author
        and engagement_counts(hydrator, each.account, each.through)
    ]


async def _public_posts(hydrator: PostHydrator, posts: Sequence[int]) -> list[int]:
    await hydrator.load(posts)
    return [post for post in posts if hydrator.is_public(post) and not hydrator.posts[post].ancestors]

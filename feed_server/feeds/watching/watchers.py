"""Open watches. Once a second, one cheap look at all their feeds finds the few that are worth counting again.

Its cost goes with the number of watchers here and of the post lists that they share, and not with the rate of posts
everywhere.
"""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field

from feed_server.feeds.catalog import FeedCatalog
from feed_server.feeds.request import FeedRequest
from feed_server.feeds.watching.counting import MOST, Count
from feed_server.workers.delivery.progress import Progress
from feed_storage.caches import Caches
from feed_storage.errors import Exhausted, Unavailable
from feed_storage.records.ids import NO_INTS, Ints, among
from feed_storage.redis.feeds import Feeds
from feed_storage.redis.list_signs import ListSigns

LOOK_SECONDS = 1
WATCHERS = 20_000
_COUNTING = 4
_BATCH = 500
# A count that has reached `MOST` costs the most to take again, and seldom changes. It waits this many pauses.
_PAUSES_WHEN_FULL = 10


@dataclass(eq=False, slots=True)
class _Watcher:
    viewer_id: str
    feed: str
    viewer: int = 0
    following: Ints = field(default_factory=lambda: NO_INTS)
    pulled: tuple[int, ...] = ()
    post_lists: frozenset[int] = frozenset()
    sign: tuple[bytes, ...] = ()
    woken: asyncio.Future[None] | None = None
    is_due: bool = False

    def wake(self) -> None:
        self.is_due = True
        if self.woken and not self.woken.done():
            self.woken.set_result(None)


class Watchers:
    def __init__(
        self,
        caches: Caches,
        progress: Progress,
        feeds: FeedCatalog,
        count: Callable[[FeedRequest, int], Awaitable[Count]],
        pause: float,
    ) -> None:
        self._caches, self._progress, self._count, self._pause = caches, progress, count, pause
        self._watchers: set[_Watcher] = set()
        self._counting = asyncio.Semaphore(_COUNTING)
        self._newest: dict[int, bytes] = {}
        self._feeds, self._live = feeds, feeds.live
        # Both by the number of a post list.
        self._readers: dict[int, set[_Watcher]] = {}
        self._list_signs: dict[int, bytes] = {}
        self._versions = (0, 0)
        self._is_closed = False

    def __len__(self) -> int:
        return len(self._watchers)

    async def watch(self, request: FeedRequest, since_id: int) -> AsyncGenerator[int, None]:
        """The count now, and again when it changes; once it is above 0, only after each pause."""
        if len(self._watchers) >= WATCHERS:
            raise Exhausted(f"this server has its limit of {WATCHERS:,} watchers")
        watcher, sent, has_hinted = _Watcher(request.viewer_id, request.feed), None, False
        self._watchers.add(watcher)
        try:
            while not self._is_closed:
                watcher.is_due = False
                async with self._counting:
                    count = await self._count(request, since_id)
                posts, since_id, watcher.viewer, watcher.following, post_lists = count
                self._set_lists(watcher, post_lists)
                self._find_pulled(watcher)
                has_hinted = has_hinted or posts > 0
                if is_news := posts != sent:
                    yield (sent := posts)
                if posts == MOST:
                    await self._wait(watcher, self._pause * _PAUSES_WHEN_FULL, pause=True)
                else:
                    # A delete leaves no sign, so a count above 0 is taken again even if nothing has arrived.
                    pause = is_news and has_hinted
                    await self._wait(watcher, self._pause if pause or posts else None, pause)
            raise Unavailable("the server is stopping: watch again")
        finally:
            self._watchers.remove(watcher)
            self._set_lists(watcher, frozenset())

    async def look(self) -> None:
        horizon, watchers = self._progress.horizon, [watcher for watcher in self._watchers if watcher.viewer]
        if not watchers or not self._caches.redis.is_trusted:
            return
        await self._look_at_lists()
        self._notice_new_definitions()
        old, self._versions = self._versions, (horizon.authors_version, horizon.feeds_version)
        newest: dict[int, bytes] = {}
        for start in range(0, len(watchers), _BATCH):
            batch = watchers[start : start + _BATCH]
            if old != self._versions:
                for watcher in batch:
                    self._find_pulled(watcher)
            await self._notice_new_accounts(batch)
            signs = await Feeds(self._caches.redis).signs([watcher.viewer for watcher in batch])
            authors = list({author for watcher in batch for author in watcher.pulled if author not in newest})
            newest |= {author: timeline[:8] for author, timeline in (await self._caches.timelines.get(authors)).items()}
            posted = {author for author, entry in newest.items() if entry != self._newest.get(author)}
            for watcher, sign in zip(batch, signs, strict=True):
                if sign != watcher.sign or old[1] != self._versions[1] or not posted.isdisjoint(watcher.pulled):
                    watcher.sign = sign
                    watcher.wake()
        self._newest = newest

    def close(self) -> None:
        self._is_closed = True
        for watcher in self._watchers:
            watcher.wake()

    async def _look_at_lists(self) -> None:
        old, self._list_signs = self._list_signs, await ListSigns(self._caches.redis).read(list(self._readers))
        for number, sign in self._list_signs.items():
            for watcher in self._readers.get(number, ()) if sign != old.get(number) else ():
                watcher.wake()

    def _notice_new_definitions(self) -> None:
        old, self._live = self._live, self._feeds.live
        for watcher in self._watchers if old is not self._live else ():
            if watcher.feed not in self._live or old.get(watcher.feed) is not self._live[watcher.feed]:
                watcher.wake()

    def _set_lists(self, watcher: _Watcher, post_lists: frozenset[int]) -> None:
        for number in watcher.post_lists - post_lists:
            self._readers[number].remove(watcher)
            if not self._readers[number]:
                del self._readers[number]
        for number in post_lists - watcher.post_lists:
            self._readers.setdefault(number, set()).add(watcher)
            # The list may have gained a post since it was counted, so the next look must wake this watcher.
            watcher.sign = ()
        watcher.post_lists = post_lists

    async def _notice_new_accounts(self, watchers: list[_Watcher]) -> None:
        """A viewer's first follow gives them a number, and so other keys."""
        if unnamed := [watcher for watcher in watchers if watcher.viewer < 0 and watcher.viewer_id]:
            numbers = await self._caches.store.accounts.numbers({watcher.viewer_id for watcher in unnamed})
            for watcher in unnamed:
                if watcher.viewer_id in numbers:
                    watcher.wake()

    def _find_pulled(self, watcher: _Watcher) -> None:
        horizon, following = self._progress.horizon, watcher.following
        pulled = tuple(
            following[among(following, horizon.celebrities) | among(following, horizon.undelivered)].tolist()
        )
        if pulled != watcher.pulled:
            watcher.pulled, watcher.sign = pulled, ()

    async def _wait(self, watcher: _Watcher, seconds: float | None, pause: bool) -> None:
        """Returns after `seconds` and, unless this is a `pause`, as soon as the watcher is due."""
        loop = asyncio.get_running_loop()
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not self._is_closed and (pause or not watcher.is_due):
                    watcher.woken = loop.create_future()
                    await watcher.woken

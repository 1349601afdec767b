"""Lazy iterators over paged calls. A fetch that fails loses nothing: ask the same iterator again."""

from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from typing import Generic, Protocol, TypeVar

from homefeed.v1.feed_pb2 import DEGRADATION_REPOSTS_MAY_REPEAT, FeedItem, GetFeedResponse


class HasCursor(Protocol):
    next_cursor: str


Page = TypeVar("Page", bound=HasCursor)
Item = TypeVar("Item")


class _Position(Generic[Page, Item]):
    def __init__(self, cursor: str, items_of: Callable[[Page], Iterable[Item]]) -> None:
        self.last_page: Page | None = None
        """The latest response, with its cursor and whatever else it says."""
        self._cursor = cursor
        self._items_of = items_of
        self._waiting: deque[Item] = deque()

    @property
    def _ended(self) -> bool:
        return self.last_page is not None and not self._cursor

    def _turn_to(self, page: Page) -> Page:
        self.last_page, self._cursor = page, page.next_cursor
        return page


class Pager(_Position[Page, Item], Iterator[Item]):
    """The items of every page, fetched as they are needed."""

    def __init__(self, fetch: Callable[[str], Page], cursor: str, items_of: Callable[[Page], Iterable[Item]]) -> None:
        super().__init__(cursor, items_of)
        self._fetch = fetch

    def pages(self) -> Iterator[Page]:
        """The pages not yet fetched, exactly as the server sends them."""
        while not self._ended:
            yield self._turn_to(self._fetch(self._cursor))

    def __next__(self) -> Item:
        while not self._waiting:
            if self._ended:
                raise StopIteration
            self._waiting.extend(self._items_of(self._turn_to(self._fetch(self._cursor))))
        return self._waiting.popleft()


class AsyncPager(_Position[Page, Item], AsyncIterator[Item]):
    """`Pager`, for `async for`."""

    def __init__(
        self, fetch: Callable[[str], Awaitable[Page]], cursor: str, items_of: Callable[[Page], Iterable[Item]]
    ) -> None:
        super().__init__(cursor, items_of)
        self._fetch = fetch

    async def pages(self) -> AsyncIterator[Page]:
        """The pages not yet fetched, exactly as the server sends them."""
        while not self._ended:
            yield self._turn_to(await self._fetch(self._cursor))

    async def __anext__(self) -> Item:
        while not self._waiting:
            if self._ended:
                raise StopAsyncIteration
            self._waiting.extend(self._items_of(self._turn_to(await self._fetch(self._cursor))))
        return self._waiting.popleft()


class EachPostOnce:
    """The items of a feed's pages, less the repeats that come once the server has said that it forgot the session."""

    def __init__(self) -> None:
        self._shown: set[int] = set()
        self._may_repeat = False

    def __call__(self, page: GetFeedResponse) -> Iterator[FeedItem]:
        self._may_repeat |= page.session_restarted or DEGRADATION_REPOSTS_MAY_REPEAT in page.degradations
        for item in page.items:
            if not (self._may_repeat and item.post.post_id in self._shown):
                self._shown.add(item.post.post_id)
                yield item

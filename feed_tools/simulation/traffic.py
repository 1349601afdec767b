"""Generated accounts that follow, post, read and react through the client, as an app's users would."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable
from random import Random
from typing import TypeVar

import homefeed
from feed_tools.simulation import tastes

T = TypeVar("T")
R = TypeVar("R")

_AT_ONCE = 4
_POSTS_EACH_ROUND = 3
_PAGE = 10
_DELIVERY_SECONDS = 60
_ACTIONS = {
    "impression": homefeed.ACTION_IMPRESSION,
    "click": homefeed.ACTION_CLICK,
    "like": homefeed.ACTION_LIKE,
    "hide": homefeed.ACTION_HIDE,
}


class Traffic:
    def __init__(self, client: homefeed.AsyncClient, viewers: int, seed: int | None) -> None:
        # How many there were of each thing.
        self.counts: Counter[str] = Counter(dict.fromkeys(["post", "session", *_ACTIONS], 0))
        self._client, self._random = client, Random(seed)
        self._viewers = [tastes.viewer(number) for number in range(viewers)]

    async def follow(self) -> None:
        await _each(self._viewers, lambda viewer: self._client.batch_follow(viewer.id, viewer.follows))

    async def round(self) -> None:
        """Every author posts, then every viewer reads a page."""
        authors = [tastes.author(number) for number in range(tastes.AUTHORS)] * _POSTS_EACH_ROUND
        self._random.shuffle(authors)
        await delivered(self._client, self._viewers[0].id, max(await _each(authors, self._post)))
        await _each(self._random.sample(self._viewers, len(self._viewers)), self._read)

    async def _post(self, author: tastes.Author) -> int:
        text, attributes = author.write(self._random)
        self.counts["post"] += 1
        return (await self._client.create_post(author.id, text, attributes=attributes)).post_id

    async def _read(self, viewer: tastes.Viewer) -> None:
        random = Random(self._random.random())
        page = await self._client.feed_page(viewer.id, page_size=_PAGE, reports_impressions=True)
        done = [
            (item.post.post_id, action)
            for item in page.items
            if item.post.attributes
            for action in ("impression", *viewer.responses(item.post.attributes, random))
        ]
        await self._client.record_events(
            homefeed.Event(viewer_id=viewer.id, post_id=post, action=_ACTIONS[action], request_id=page.request_id)
            for post, action in done
        )
        self.counts.update(["session", *(action for _, action in done)])


async def delivered(client: homefeed.AsyncClient, viewer: str, post: int) -> None:
    """Waits until the post, and every earlier one, is in its feeds."""
    async with asyncio.timeout(_DELIVERY_SECONDS):
        while (await client.feed_page(viewer, since_id=post, peek=True)).next_since_id < post:  # noqa: ASYNC110
            await asyncio.sleep(0.05)


async def _each(things: Iterable[T], call: Callable[[T], Awaitable[R]]) -> list[R]:
    waiting = iter(things)

    async def work() -> list[R]:
        return [await call(thing) for thing in waiting]

    return [result for results in await asyncio.gather(*(work() for _ in range(_AT_ONCE))) for result in results]

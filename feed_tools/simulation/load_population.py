"""The accounts that a load acts as."""

import asyncio
from collections.abc import Awaitable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from random import Random
from typing import Self

import homefeed
from feed_tools.simulation.topics import TOPICS
from homefeed.naming import GENERATED

_FOLLOWS = 60
# With that many follows, enough for a feed of 500.
_POSTS_EACH = 9
_AT_ONCE = 16


@dataclass(frozen=True)
class Population:
    following: dict[str, set[str]]
    # For each author, a viewer in whose feed their posts should arrive.
    follower: dict[str, str]

    @classmethod
    async def read(cls, client: homefeed.AsyncClient, viewers: Sequence[str]) -> Self:
        following = {each: {author async for author in client.list_following(each, page_size=200)} for each in viewers}
        return cls(following, {author: viewer for viewer, authors in following.items() for author in sorted(authors)})

    @classmethod
    async def generate(cls, client: homefeed.AsyncClient, accounts: int) -> Self:
        """Followers go by a power law. Doing it again adds nothing."""
        random, names = Random(1), [f"{GENERATED}load-{number}" for number in range(accounts)]

        def followed_by(viewer: str) -> list[str]:
            # A weighted sample without repeats, in which the account of rank r weighs r to the power of -0.8.
            order = sorted(range(accounts), key=lambda rank: random.expovariate((rank + 1) ** -0.8))
            return [names[rank] for rank in order if names[rank] != viewer][: min(_FOLLOWS, accounts // 2)]

        await _in_batches(client.batch_follow(viewer, followed_by(viewer)) for viewer in names)
        texts = TOPICS[0].texts()
        await _in_batches(
            client.create_post(author, texts[number % len(texts)], idempotency_key=f"load-{number}")
            for number in range(_POSTS_EACH)
            for author in names
        )
        return await cls.read(client, names)


async def _in_batches(calls: Iterable[Awaitable[object]]) -> None:
    waiting = iter(calls)
    while batch := list(islice(waiting, _AT_ONCE)):
        await asyncio.gather(*batch)

"""Read-through caching in which a slow reader can't put an outdated value back.

On a miss, a reader plants a token, reads the store, and fills the key only if the token is still there. A
change deletes the key, token and all.
"""

import secrets
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

from feed_storage.redis.client import Redis, Script
from feed_storage.redis.connection import Argument, RedisDown
from feed_storage.redis.mirror import ObjectShelf, Shelf
from feed_storage.redis.mirrored import Kind, get_catching_up, get_mirrored, prefetch

V = TypeVar("V")

_VALUE, TOKEN = b"=", b"?"
TOKEN_SECONDS = 30
_CLAIM, FILL = Script(__package__, "claim.lua"), Script(__package__, "fill.lua")


@dataclass(slots=True)
class Lookups:
    hits: int = 0
    misses: int = 0


def kind_of(
    key: bytes, seconds: int, unpack: Callable[[bytes], object], new_shelf: Callable[[], Shelf] = ObjectShelf
) -> Kind:
    """How the mirror reads a cache's keys, which hold either a value or a token."""
    return Kind(key, lambda packed: unpack(packed[1:]) if packed[0] == _VALUE[0] else None, seconds, new_shelf)


class Cache(Generic[V]):
    """One kind of value, by post or account number."""

    def __init__(
        self,
        redis: Redis,
        key: bytes,
        seconds: int,
        load: Callable[[Sequence[int]], Awaitable[Mapping[int, V]]],
        pack: Callable[[V], bytes],
        unpack: Callable[[bytes], V],
        new_shelf: Callable[[], Shelf] = ObjectShelf,
    ) -> None:
        self.redis, self.key, self.seconds, self.load, self.pack = redis, key, seconds, load, pack
        self.kind = kind_of(key, seconds, unpack, new_shelf)
        self.lookups = Lookups()

    async def get(self, ids: Sequence[int]) -> dict[int, V]:
        [found], _ = await _read(self.redis.get_many, [(self, ids)], ())
        return found

    async def mirrored(self, ids: Collection[int]) -> dict[int, V]:
        """As `read_mirrored`."""
        return (await read_mirrored(self.redis, [(self, ids)]))[0]

    async def mirrored_once(self, ids: Collection[int]) -> dict[int, V]:
        """As `mirrored`, but adds nothing to the mirror. It is for values that other requests are unlikely to want."""
        shelf: Shelf = self.redis.mirror.shelf(self.kind)
        found, lacking = shelf.look_up(ids)
        return found | await self.get(lacking) if lacking else found

    def prefetch(self, ids: Collection[int]) -> None:
        prefetch(self.redis, [(self.kind, ids)])

    async def one(self, number: int) -> V:
        return (await self.get([number]))[number]


Wanted = Sequence[tuple[Cache[Any], Collection[int]]]
# A cache, the IDs that it lacks, and the values that were found.
_Missed = tuple[Cache[Any], list[int], dict[int, Any]]


async def read_together(
    redis: Redis, wanted: Wanted, plain: Sequence[bytes] = ()
) -> tuple[list[dict[int, Any]], list[bytes | None]]:
    """Reads several caches, and any `plain` keys, in one round trip. Without Redis the store answers."""
    return await _read(partial(get_catching_up, redis), wanted, plain)


async def read_mirrored(redis: Redis, wanted: Wanted) -> list[dict[int, Any]]:
    """The values as they were when `read_together` last began, or later. Often that takes no round trip."""
    try:
        results = await get_mirrored(redis, [(cache.kind, ids) for cache, ids in wanted])
    except RedisDown:
        results = [{} for _ in wanted]
    if missed := _missed(wanted, results):
        await _fill(missed)
        # Otherwise the next reader would need a round trip for them.
        prefetch(redis, [(cache.kind, ids) for cache, ids, _ in missed])
    return results


async def _read(
    get: Callable[[Sequence[bytes]], Awaitable[list[bytes | None]]], wanted: Wanted, plain: Sequence[bytes]
) -> tuple[list[dict[int, Any]], list[bytes | None]]:
    keys = [cache.key % number for cache, ids in wanted for number in ids] + list(plain)
    try:
        remaining = iter(await get(keys))
    except RedisDown:
        remaining = iter([None] * len(keys))
    results: list[dict[int, Any]] = [{} for _ in wanted]
    for (cache, ids), found in zip(wanted, results, strict=True):
        for number in ids:
            if (packed := next(remaining)) and (value := cache.kind.unpack(packed)) is not None:
                found[number] = value
    if missed := _missed(wanted, results):
        await _fill(missed)
    return results, list(remaining)


def _missed(wanted: Wanted, results: list[dict[int, Any]]) -> list[_Missed]:
    missed = []
    for (cache, ids), found in zip(wanted, results, strict=True):
        cache.lookups.hits += len(found)
        if len(found) < len(ids) and (absent := list(set(ids).difference(found))):
            cache.lookups.misses += len(absent)
            missed.append((cache, absent, found))
    return missed


async def _fill(missed: list[_Missed]) -> None:
    """Adds what the store has to what was found, and to Redis. All caches share one round trip, for the tokens."""
    redis, token = missed[0][0].redis, TOKEN + secrets.token_bytes(8)
    entries = [(cache, number, found) for cache, ids, found in missed for number in ids]
    claims: list[bytes] = []
    with suppress(RedisDown):
        claims = await redis.run_each(
            _CLAIM, [cache.key % number for cache, number, _ in entries], token, TOKEN_SECONDS
        )
    for cache, ids, found in missed:
        found.update(await cache.load(ids))
    fills: dict[bytes, tuple[Argument, ...]] = {
        cache.key % number: (claim, _VALUE + cache.pack(found[number]), cache.seconds)
        for (cache, number, found), claim in zip(entries, claims, strict=False)
        if number in found and claim.startswith(TOKEN)
    }
    redis.tell_each(FILL, list(fills), list(fills.values()))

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
from feed_storage.redis.mirrored import Kind, get_catching_up, get_mirrored

V = TypeVar("V")

_VALUE, _TOKEN = b"=", b"?"
_TOKEN_SECONDS = 30
_CLAIM, _FILL = Script(__package__, "claim.lua"), Script(__package__, "fill.lua")


@dataclass(slots=True)
class Lookups:
    hits: int = 0
    misses: int = 0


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
    ) -> None:
        self.redis, self.key, self.seconds, self.load, self.pack = redis, key, seconds, load, pack
        self.kind = Kind(key, lambda packed: unpack(packed[1:]) if packed[0] == _VALUE[0] else None, seconds)
        self.lookups = Lookups()

    async def get(self, ids: Sequence[int]) -> dict[int, V]:
        [found], _ = await _read(self.redis.get_many, [(self, ids)], ())
        return found

    async def mirrored(self, ids: Collection[int]) -> dict[int, V]:
        """As `read_mirrored`."""
        return (await read_mirrored(self.redis, [(self, ids)]))[0]

    async def one(self, number: int) -> V:
        return (await self.get([number]))[number]

    async def fill(self, ids: Sequence[int]) -> Mapping[int, V]:
        token = _TOKEN + secrets.token_bytes(8)
        try:
            held = await self.redis.run_each(_CLAIM, [self.key % number for number in ids], token, _TOKEN_SECONDS)
        except RedisDown:
            return await self.load(ids)
        loaded = await self.load(ids)
        keys: list[bytes] = []
        fills: list[tuple[Argument, ...]] = []
        for number, claim in zip(ids, held, strict=True):
            if number in loaded and claim.startswith(_TOKEN):
                keys.append(self.key % number)
                fills.append((claim, _VALUE + self.pack(loaded[number]), self.seconds))
        if keys:
            with suppress(RedisDown):
                await self.redis.run_each(_FILL, keys, each=fills)
        return loaded


Wanted = Sequence[tuple[Cache[Any], Collection[int]]]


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
    return await _completed(wanted, results)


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
    return await _completed(wanted, results), list(remaining)


async def _completed(wanted: Wanted, results: list[dict[int, Any]]) -> list[dict[int, Any]]:
    """With what the store has for the rest."""
    for (cache, ids), found in zip(wanted, results, strict=True):
        cache.lookups.hits += len(found)
        if len(found) < len(ids) and (missed := list({number for number in ids if number not in found})):
            cache.lookups.misses += len(missed)
            found.update(await cache.fill(missed))
    return results

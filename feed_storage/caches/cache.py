"""Read-through caching in which a slow reader can't put an outdated value back.

On a miss, a reader plants a token, reads the store, and fills the key only if the token is still there. A
change deletes the key, token and all.
"""

import secrets
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, TypeVar

from feed_storage.redis.client import Redis, Script
from feed_storage.redis.connection import Argument, RedisDown
from feed_storage.redis.mirrored import get_catching_up, get_mirrored

V = TypeVar("V")

_VALUE, _TOKEN = b"=", b"?"
_TOKEN_SECONDS = 30
_CLAIM, _FILL = Script(__package__, "claim.lua"), Script(__package__, "fill.lua")


@dataclass(slots=True)
class Lookups:
    hits: int = 0
    misses: int = 0


@dataclass(frozen=True, slots=True)
class Cache(Generic[V]):
    """One kind of value, by post or account number."""

    redis: Redis
    key: bytes
    seconds: int
    load: Callable[[Sequence[int]], Awaitable[Mapping[int, V]]]
    pack: Callable[[V], bytes]
    unpack: Callable[[bytes], V]
    lookups: Lookups = field(default_factory=Lookups, compare=False)

    async def get(self, ids: Sequence[int]) -> dict[int, V]:
        [found], _ = await _read(self.redis.get_many, [(self, ids)], ())
        return found

    async def mirrored(self, ids: Sequence[int]) -> dict[int, V]:
        """As `read_mirrored`."""
        return (await read_mirrored(self.redis, [(self, ids)]))[0]

    async def one(self, number: int) -> V:
        return (await self.get([number]))[number]

    def opened(self, packed: bytes) -> V | None:
        return self.unpack(packed[1:]) if packed[0] == _VALUE[0] else None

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


Wanted = Sequence[tuple[Cache[Any], Sequence[int]]]


async def read_together(
    redis: Redis, wanted: Wanted, plain: Sequence[bytes] = ()
) -> tuple[list[dict[int, Any]], list[bytes | None]]:
    """Reads several caches, and any `plain` keys, in one round trip. Without Redis the store answers."""
    return await _read(partial(get_catching_up, redis), wanted, plain)


async def read_mirrored(redis: Redis, wanted: Wanted) -> list[dict[int, Any]]:
    """The values as they were when `read_together` last began, or later. Often that takes no round trip."""
    held = redis.mirror.values.__getitem__
    try:
        results = [dict(zip(ids, map(held, map(cache.key.__mod__, ids)), strict=True)) for cache, ids in wanted]
    except KeyError:
        keys = [cache.key % number for cache, ids in wanted for number in ids]
        keepings = [keeping for cache, ids in wanted for keeping in [(cache.opened, cache.seconds)] * len(ids)]
        try:
            values = await get_mirrored(redis, keys, keepings)
        except RedisDown:
            values = [None] * len(keys)
        return await _completed(wanted, values)
    for cache, ids in wanted:
        cache.lookups.hits += len(ids)
    return results


async def _read(
    get: Callable[[Sequence[bytes]], Awaitable[list[bytes | None]]], wanted: Wanted, plain: Sequence[bytes]
) -> tuple[list[dict[int, Any]], list[bytes | None]]:
    keys = [cache.key % number for cache, ids in wanted for number in ids]
    try:
        packed = await get([*keys, *plain])
    except RedisDown:
        packed = [None] * (len(keys) + len(plain))
    caches = [cache for cache, ids in wanted for _ in ids]
    values = [cache.opened(each) if each else None for cache, each in zip(caches, packed, strict=False)]
    return await _completed(wanted, values), packed[len(keys) :]


async def _completed(wanted: Wanted, values: list[Any]) -> list[dict[int, Any]]:
    """With what the store has in place of each None."""
    results, remaining = [], iter(values)
    for cache, ids in wanted:
        found = {number: value for number, value in zip(ids, remaining, strict=False) if value is not None}
        cache.lookups.hits += len(found)
        if len(found) < len(ids) and (missed := list({number for number in ids if number not in found})):
            cache.lookups.misses += len(missed)
            found.update(await cache.fill(missed))
        results.append(found)
    return results

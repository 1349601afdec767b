"""Read-through caching in which a slow reader can't put an outdated value back.

On a miss, a reader plants a token, reads the store, and fills the key only if the token is still there. A
change deletes the key, token and all.
"""

import secrets
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from feed_storage.redis.client import Redis, Script
from feed_storage.redis.connection import Argument, RedisDown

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
        [found], _ = await read_together(self.redis, [(self, ids)])
        return found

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


async def read_together(
    redis: Redis, wanted: Sequence[tuple[Cache[Any], Sequence[int]]], plain: Sequence[bytes] = ()
) -> tuple[list[dict[int, Any]], list[bytes | None]]:
    """Reads several caches, and any `plain` keys, in one round trip. Without Redis the store answers."""
    keys = [*plain, *(cache.key % number for cache, ids in wanted for number in ids)]
    try:
        values = await redis.get_many(keys)
    except RedisDown:
        values = [None] * len(keys)
    results, remaining = [], iter(values[len(plain) :])
    for cache, ids in wanted:
        unpack = cache.unpack
        found = {n: unpack(v[1:]) for n, v in zip(ids, remaining, strict=False) if v and v[0] == _VALUE[0]}
        cache.lookups.hits += len(found)
        if len(found) < len(ids) and (missed := list({number for number in ids if number not in found})):
            cache.lookups.misses += len(missed)
            found.update(await cache.fill(missed))
        results.append(found)
    return results, values[: len(plain)]

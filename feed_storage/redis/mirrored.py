"""Reads that spare Redis, and the unpacking, whatever the process's `Mirror` holds."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any

from feed_storage.redis.client import Redis
from feed_storage.redis.connection import RedisDown
from feed_storage.redis.node import Node

# Catching up takes a round trip to every node, which in a larger cluster would cost more than it saves.
MOST_NODES = 8
_TRACK_NEXT = ("CLIENT", "CACHING", "YES")

# How to unpack a key's value, giving None for what isn't one; and the seconds for which it may be kept.
Keeping = tuple[Callable[[bytes], Any], float]


async def get_catching_up(redis: Redis, keys: Sequence[bytes]) -> list[bytes | None]:
    """Reads from Redis itself. Even if that fails, the mirror is left with nothing that changed before the call."""
    nodes = redis.topology.nodes if redis.topology.is_cluster and _is_mirrored(redis) else ()
    try:
        values = await redis.get_many([*keys, *(redis.keys.marker + (node.tag or b"") for node in nodes)])
    except RedisDown:
        redis.mirror.forget()
        raise
    if not all(values[len(keys) :]):
        redis.mirror.forget()
    return values[: len(keys)]


async def get_mirrored(redis: Redis, keys: Sequence[bytes], keepings: Sequence[Keeping]) -> list[Any]:
    """Each key's unpacked value, or None. It is at least as new as the last `get_catching_up`."""
    mirror = redis.mirror
    values = list(map(mirror.values.get, keys))
    if not (places := [place for place, value in enumerate(values) if value is None]):
        return values
    lacking = [keys[place] for place in places]
    with mirror.reading(lacking) as unchanged:
        if _is_mirrored(redis):
            found = await _get_tracked(redis, lacking, unchanged)
        else:
            unchanged.clear()
            found = await redis.get_many(lacking)
        for place, key, packed in zip(places, lacking, found, strict=True):
            if packed:
                unpack, seconds = keepings[place]
                values[place] = value = unpack(packed)
                if value is not None and key in unchanged:
                    mirror.keep(key, value, len(packed), seconds)
    return values


def _is_mirrored(redis: Redis) -> bool:
    return redis.mirror.most_bytes > 0 and len(redis.topology.nodes) <= MOST_NODES


async def _get_tracked(redis: Redis, keys: list[bytes], tracked: set[bytes]) -> list[bytes | None]:
    """Takes out of `tracked` the keys that had to be read in another way."""
    topology, values = redis.topology, list[bytes | None]([None] * len(keys))
    if not topology.is_cluster:
        replies = await redis.connection_to(topology.nodes[0]).call_all([_TRACK_NEXT, ("MGET", *keys)])
        if refusal := next((reply for reply in replies if isinstance(reply, RedisDown)), None):
            raise refusal
        values = replies[1]
        return values
    elsewhere: list[int] = []

    async def get_on(node: Node, places: list[int]) -> None:
        # One by one, since before version 7.2 Redis doesn't track the keys that a script reads undeclared.
        commands = [command for place in places for command in (_TRACK_NEXT, ("GET", keys[place]))]
        try:
            replies = await redis.connection_to(node).call_all(commands)
        except RedisDown:
            return
        for place, tracking, reply in zip(places, replies[::2], replies[1::2], strict=True):
            if tracking != b"OK" or isinstance(reply, RedisDown):
                elsewhere.append(place)
            else:
                values[place] = reply

    await asyncio.gather(*(get_on(*each) for each in topology.split(keys).items()))
    if moving := [keys[place] for place in elsewhere]:
        tracked.difference_update(moving)
        for place, value in zip(elsewhere, await redis.get_many(moving), strict=True):
            values[place] = value
    return values

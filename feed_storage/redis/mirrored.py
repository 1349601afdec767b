"""Reads through the process's `Mirror`, which saves the round trip and the unpacking for values that it holds."""

import asyncio
from collections.abc import Callable, Collection, Sequence
from typing import Any

from msgspec import Struct

from feed_storage.redis.client import Redis
from feed_storage.redis.connection import RedisDown
from feed_storage.redis.node import Node

# Catching up takes a round trip to every node, which in a larger cluster would cost more than it saves.
MOST_NODES = 8
_TRACK_NEXT = ("CLIENT", "CACHING", "YES")


class Kind(Struct, frozen=True):
    """A kind of cached value. All readers of one key template must unpack it the same way."""

    template: bytes
    # Gives None for what is not a value.
    unpack: Callable[[bytes], Any]
    seconds: float


async def get_catching_up(redis: Redis, keys: Sequence[bytes]) -> list[bytes | None]:
    """Reads from Redis, bypassing the mirror.

    Afterwards, even on failure, the mirror holds nothing that was outdated before the call.
    """
    nodes = redis.topology.nodes if redis.topology.is_cluster and _is_mirrored(redis) else ()
    try:
        values = await redis.get_many([*keys, *(redis.keys.marker + (node.tag or b"") for node in nodes)])
    except RedisDown:
        redis.mirror.forget()
        raise
    if not all(values[len(keys) :]):
        redis.mirror.forget()
    return values[: len(keys)]


async def get_mirrored(redis: Redis, wanted: Sequence[tuple[Kind, Collection[Any]]]) -> list[dict[Any, Any]]:
    """For each kind, the values that Redis has, by name. They are at least as new as the last `get_catching_up`."""
    mirror, results, lacking = redis.mirror, [], []
    for kind, names in wanted:
        shelf = mirror.shelves[kind.template]
        found = dict(zip(names, map(shelf.get, names), strict=True))
        for name in [name for name, value in found.items() if value is None]:
            del found[name]
            lacking.append((kind, name, found))
        results.append(found)
    if not lacking:
        return results
    keys = [kind.template % name for kind, name, _ in lacking]
    with mirror.reading(keys if _is_mirrored(redis) else ()) as unchanged:
        values = await (_get_tracked(redis, keys, unchanged) if unchanged else redis.get_many(keys))
        for (kind, name, found), key, packed in zip(lacking, keys, values, strict=True):
            if packed and (value := kind.unpack(packed)) is not None:
                found[name] = value
                if key in unchanged:
                    mirror.keep(kind.template, name, value, len(packed), kind.seconds)
    return results


def _is_mirrored(redis: Redis) -> bool:
    return redis.mirror.most_bytes > 0 and len(redis.topology.nodes) <= MOST_NODES


async def _get_tracked(redis: Redis, keys: list[bytes], tracked: set[bytes]) -> list[bytes | None]:
    """Takes out of `tracked` the keys that had to be read in another way."""
    topology, values = redis.topology, list[bytes | None]([None] * len(keys))
    if not topology.is_cluster:
        replies = await redis.connection_to(topology.nodes[0]).call_all([_TRACK_NEXT, ("MGET", *keys)])
        if refusal := next((reply for reply in replies if isinstance(reply, RedisDown)), None):
            raise refusal
        return list(replies[1])
    elsewhere: list[int] = []

    async def get_on(node: Node, indexes: list[int]) -> None:
        # One by one, since before version 7.2 Redis doesn't track the keys that a script reads undeclared.
        commands = [command for index in indexes for command in (_TRACK_NEXT, ("GET", keys[index]))]
        try:
            replies = await redis.connection_to(node).call_all(commands)
        except RedisDown:
            return
        for index, tracking, reply in zip(indexes, replies[::2], replies[1::2], strict=True):
            if tracking != b"OK" or isinstance(reply, RedisDown):
                elsewhere.append(index)
            else:
                values[index] = reply

    await asyncio.gather(*(get_on(*each) for each in topology.split(keys).items()))
    if moving := [keys[index] for index in elsewhere]:
        tracked.difference_update(moving)
        for index, value in zip(elsewhere, await redis.get_many(moving), strict=True):
            values[index] = value
    return values

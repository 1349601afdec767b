"""Reads through the process's `Mirror`, which saves the round trip and the unpacking for values that it holds."""

import asyncio
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from feed_storage.redis.client import Redis
from feed_storage.redis.connection import Connection, RedisDown
from feed_storage.redis.mirror import Kind

__all__ = ["Kind", "get_catching_up", "get_mirrored", "prefetch"]

# Catching up takes a round trip to every node, which in a larger cluster would cost more than it saves.
MOST_NODES = 8
_TRACK_NEXT = ("CLIENT", "CACHING", "YES")

# A value that the mirror lacks: its kind, its name, its key, and where to put it for whoever waits.
_Lacking = tuple[Kind, Any, bytes, dict[Any, Any]]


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
    results, lacking = _look_up(redis, wanted)
    if lacking and _is_mirrored(redis):
        asked, lacking = lacking, []
        await _replies(redis, _queue_tracked_reads(redis, asked, refused=lacking))
    if lacking:
        values = await redis.get_many([key for _, _, key, _ in lacking])
        for (kind, name, _, found), packed in zip(lacking, values, strict=True):
            if packed and (value := kind.unpack(packed)) is not None:
                found[name] = value
    return results


def prefetch(redis: Redis, wanted: Sequence[tuple[Kind, Collection[Any]]]) -> None:
    """Reads what the mirror lacks along with the next command that is sent, which saves a later round trip."""
    if _is_mirrored(redis) and (lacking := _look_up(redis, wanted)[1]):
        _queue_tracked_reads(redis, lacking, refused=[])


def _is_mirrored(redis: Redis) -> bool:
    return redis.mirror.most_bytes > 0 and len(redis.topology.nodes) <= MOST_NODES


def _look_up(
    redis: Redis, wanted: Sequence[tuple[Kind, Collection[Any]]]
) -> tuple[list[dict[Any, Any]], list[_Lacking]]:
    results, lacking = list[dict[Any, Any]](), list[_Lacking]()
    for kind, names in wanted:
        found, absent = redis.mirror.shelf(kind).look_up(names) if names else ({}, ())
        results.append(found)
        if absent:
            lacking += [(kind, name, kind.template % name, found) for name in absent]
    return results, lacking


def _queue_tracked_reads(redis: Redis, lacking: list[_Lacking], refused: list[_Lacking]) -> set[Connection]:
    """Returns the connections that they wait on. Those that fail, as for a key that is moving, go to `refused`."""
    mirror, topology, generation = redis.mirror, redis.topology, redis.mirror.generation

    # This runs as the reply arrives, so a change that Redis announces after it finds the value there to drop.
    def keep(asked: list[_Lacking], replies: list[Any]) -> None:
        tracking, values = replies
        if tracking != b"OK" or isinstance(values, RedisDown):
            refused.extend(asked)
            return
        for each, packed in zip(asked, values, strict=True):
            kind, name, key, found = each
            try:
                value = kind.unpack(packed) if packed else None
            except ValueError:
                # Its reader then meets the error, and the connection doesn't.
                refused.append(each)
                continue
            if value is not None:
                found[name] = value
                if mirror.generation == generation:
                    mirror.keep(kind, name, key, value, len(packed))
        mirror.trim()

    connections = set()
    # In a cluster they go one by one, since before version 7.2 Redis doesn't track what a script reads undeclared.
    for asked in ([each] for each in lacking) if topology.is_cluster else [lacking]:
        keys = [key for _, _, key, _ in asked]
        try:
            connection = redis.connection_to(topology.node_of(keys[0]))
        except RedisDown:
            refused.extend(asked)
        else:
            connection.queue([_TRACK_NEXT, ("MGET", *keys)], partial(keep, asked))
            connections.add(connection)
    return connections


async def _replies(redis: Redis, connections: set[Connection]) -> None:
    """In a cluster, the keys of a node that is down read as missing."""

    async def from_node(connection: Connection) -> None:
        with suppress(RedisDown):
            await connection.call("PING")

    if redis.topology.is_cluster:
        await asyncio.gather(*map(from_node, connections))
    elif connections:
        await connections.pop().call("PING")

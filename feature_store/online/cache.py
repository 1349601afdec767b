"""Redis as a cache of the store's feature rows.

Each node holds a progress of its own, up to which it has been told of every change. If that falls behind the store's,
through an outage or a crash, readers go to the store until an updater has made up the difference.
"""

from collections.abc import Sequence
from contextlib import suppress
from operator import attrgetter
from typing import cast

from feature_store.online.rows import PROGRESS_KEY, Progress, read_stored, stamp, unpack_progress
from feed_storage.redis.client import Redis, Script
from feed_storage.redis.connection import RedisDown
from feed_storage.redis.mirrored import Keeping, get_mirrored
from feed_storage.redis.node import Node
from feed_storage.truth.contract import FeatureRows
from feed_storage.truth.feature_versions import version_at

_SECONDS = 3600
# Redis does nothing else while a script runs.
_ROWS_PER_CALL = 400
_ADVANCE, _PUT = Script(__package__, "advance.lua"), Script(__package__, "put.lua")
_PROGRESS: Keeping = (unpack_progress, _SECONDS)
_ROW: Keeping = (bytes, _SECONDS)


class RowCache:
    def __init__(self, redis: Redis, stored: FeatureRows) -> None:
        self.prefix = redis.keys.feature % b""
        self._redis, self._stored = redis, stored
        self._progress_key = self.prefix + PROGRESS_KEY
        self._stored_version = 0

    async def get(self, keys: Sequence[bytes]) -> tuple[Progress, list[bytes]]:
        """One row for each key, which starts with `prefix`. Raises `Unavailable` if the store is needed and down."""
        progress, rows = await self._read(keys)
        if progress and all(rows):
            return progress, cast(list[bytes], rows)
        missed = list({key for key, row in zip(keys, rows, strict=True) if not row})
        progress, loaded = await self._load(missed)
        with suppress(RedisDown):
            await self._advance(missed, loaded, progress, progress.version, everywhere=False)
        found = dict(zip(missed, loaded, strict=True))
        return progress, [row or found[key] for key, row in zip(keys, rows, strict=True)]

    async def progress(self) -> Progress | None:
        """Of the node that is furthest behind. None if Redis holds no rows."""
        held = [(await self._redis.get_on(node, [self._progress_on(node)]))[0] for node in self._redis.topology.nodes]
        return min((unpack_progress(each) for each in held if each), key=lambda each: each.version, default=None)

    def expect(self, stored: Progress) -> None:
        """The store has got this far, so Redis is not to be read until it has too."""
        self._stored_version = max(self._stored_version, stored.version)

    async def publish(self, keys: Sequence[bytes], rows: Sequence[bytes], since: Progress, until: Progress) -> None:
        """Takes, by the store's keys, every row that changed between the two."""
        for start in range(0, len(keys) or 1, _ROWS_PER_CALL):
            end = start + _ROWS_PER_CALL
            complete_since = since if end >= len(keys) else until
            part = [self.prefix + key for key in keys[start:end]]
            await self._advance(part, rows[start:end], until, complete_since.version, everywhere=True)

    async def put(self, keys: Sequence[bytes], rows: Sequence[bytes]) -> None:
        """Takes, by the store's keys, rows of users' views."""
        for start in range(0, len(keys), _ROWS_PER_CALL):
            end = start + _ROWS_PER_CALL
            part = [self.prefix + key for key in keys[start:end]]
            await self._redis.run_each(_PUT, part, _SECONDS, each=[[row] for row in rows[start:end]])

    async def _load(self, keys: Sequence[bytes]) -> tuple[Progress, list[bytes]]:
        progress, rows = await read_stored(self._stored, [key.removeprefix(self.prefix) for key in keys])
        self.expect(progress)
        return progress, rows

    def _progress_on(self, node: Node) -> bytes:
        return self._progress_key + (node.tag or b"")

    async def _read(self, keys: Sequence[bytes]) -> tuple[Progress | None, list[bytes | None]]:
        """Leaves out the rows of nodes that are behind."""
        topology = self._redis.topology
        nodes = topology.nodes
        try:
            keepings = [_PROGRESS] * len(nodes) + [_ROW] * len(keys)
            values = await get_mirrored(self._redis, [*map(self._progress_on, nodes), *keys], keepings)
            held, rows = values[: len(nodes)], values[len(nodes) :]
            latest = max(filter(None, held), key=attrgetter("version"), default=None)
            if latest is None or latest.version < self._stored_version:
                return None, [None] * len(keys)
            lowest = max(self._stored_version, version_at(latest.edition, 0))
            current = {node for node, each in zip(nodes, held, strict=True) if each and each.version >= lowest}
            if len(current) < len(nodes):
                rows = [row if topology.node_of(key) in current else None for key, row in zip(keys, rows, strict=True)]
        except RedisDown:
            return None, [None] * len(keys)
        return latest, rows

    async def _advance(
        self, keys: Sequence[bytes], rows: Sequence[bytes], progress: Progress, since: int, *, everywhere: bool
    ) -> None:
        groups = self._redis.topology.split(keys)
        for node in self._redis.topology.nodes if everywhere else groups:
            places = groups.get(node, [])
            own = [self._progress_on(node), *(keys[at] for at in places)]
            await self._redis.run_on(
                node, _ADVANCE, own, progress.pack(), stamp(since), _SECONDS, *(rows[at] for at in places)
            )

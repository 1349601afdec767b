"""Redis as a cache of the store's feature rows.

Each node stores its own `Progress`: the point up to which it has received every change. If an outage or a crash leaves
that behind the store's, readers use the store until an updater has sent the missing changes.
"""

from collections.abc import Sequence
from contextlib import suppress
from operator import attrgetter
from typing import Any

from feature_store.arithmetic import VIEWS
from feature_store.online.rows import (
    PROGRESS_KEY,
    USERS,
    Numbers,
    Progress,
    keys_of,
    read_stored,
    stamp,
    template_of,
    unpack_progress,
)
from feed_storage.redis.client import Redis, Script
from feed_storage.redis.connection import RedisDown
from feed_storage.redis.mirrored import Kind, get_mirrored, prefetch
from feed_storage.redis.node import Node
from feed_storage.store.contract import FeatureRows
from feed_storage.store.feature_versions import version_at

_SECONDS = 3600
# Redis does nothing else while a script runs.
_ROWS_PER_CALL = 400
_ADVANCE, _PUT = Script(__package__, "advance.lua"), Script(__package__, "put.lua")


class RowCache:
    def __init__(self, redis: Redis, stored: FeatureRows) -> None:
        self.prefix = redis.keys.feature % b""
        self._redis, self._stored = redis, stored
        self._progress_key = self.prefix + PROGRESS_KEY
        self._progress_kind = Kind(self._progress_key + b"%b", unpack_progress, _SECONDS)
        self._stored_version = 0
        self._open_for(Progress())

    async def get(self, numbers: Numbers) -> tuple[Progress, dict[str, dict[Any, bytes]]]:
        """The opened rows, for distinct numbers. Raises `Unavailable` if the store is needed and down."""
        held, rows = await self._read(numbers)
        if held and sum(map(len, rows.values())) == sum(map(len, numbers.values())):
            return held, rows
        missed = {view: [number for number in each if number not in rows[view]] for view, each in numbers.items()}
        keys = keys_of(missed)
        progress, loaded = await read_stored(self._stored, keys)
        self.expect(progress)
        if held and held.edition < progress.edition:
            return await self.get(numbers)
        with suppress(RedisDown):
            await self._advance(
                [self.prefix + key for key in keys], loaded, progress, progress.version, everywhere=False
            )
        return progress, {view: rows[view] | more for view, more in progress.open(missed, loaded).items()}

    def prefetch(self, numbers: Numbers) -> None:
        prefetch(self._redis, [(self._kinds[view], each) for view, each in numbers.items()])

    async def progress(self) -> Progress | None:
        """The progress of the node that is furthest behind, or None if Redis holds no rows."""
        held = [(await self._redis.get_on(node, [self._progress_on(node)]))[0] for node in self._redis.topology.nodes]
        return min((unpack_progress(each) for each in held if each), key=lambda each: each.version, default=None)

    def expect(self, stored: Progress) -> None:
        """Records the store's progress. Redis is not read until it has caught up with it."""
        self._stored_version = max(self._stored_version, stored.version)

    async def publish(self, keys: Sequence[bytes], rows: Sequence[bytes], since: Progress, until: Progress) -> None:
        """Sends Redis every row that changed between `since` and `until`. `keys` are the store's keys."""
        for start in range(0, len(keys) or 1, _ROWS_PER_CALL):
            end = start + _ROWS_PER_CALL
            complete_since = since if end >= len(keys) else until
            part = [self.prefix + key for key in keys[start:end]]
            await self._advance(part, rows[start:end], until, complete_since.version, everywhere=True)

    async def put(self, keys: Sequence[bytes], rows: Sequence[bytes]) -> None:
        """Caches rows of user-defined views. `keys` are the store's keys."""
        for start in range(0, len(keys), _ROWS_PER_CALL):
            end = start + _ROWS_PER_CALL
            part = [self.prefix + key for key in keys[start:end]]
            await self._redis.run_each(_PUT, part, _SECONDS, each=[[row] for row in rows[start:end]])

    def _progress_on(self, node: Node) -> bytes:
        return self._progress_key + (node.tag or b"")

    async def _read(self, numbers: Numbers) -> tuple[Progress | None, dict[str, dict[Any, bytes]]]:
        """Leaves out the rows of nodes that are behind."""
        topology, kinds, opened_for = self._redis.topology, self._kinds, self._opened_for
        tags = {node: node.tag or b"" for node in topology.nodes}
        wanted = [(self._progress_kind, tags.values()), *((kinds[view], each) for view, each in numbers.items())]
        with suppress(RedisDown):
            held, *found = await get_mirrored(self._redis, wanted)
            latest = max(held.values(), key=attrgetter("version"), default=None)
            if latest and (latest.edition, latest.schema) != opened_for:
                self._open_for(latest)
                self._redis.mirror.forget()
                return await self._read(numbers)
            if latest and latest.version >= self._stored_version:
                lowest = max(self._stored_version, version_at(latest.edition, 0))
                current = {node for node, tag in tags.items() if tag in held and held[tag].version >= lowest}
                for view, rows in zip(numbers, found, strict=True) if len(current) < len(tags) else ():
                    for number in [n for n in rows if topology.node_of(kinds[view].template % n) not in current]:
                        del rows[number]
                return latest, dict(zip(numbers, found, strict=True))
        return None, {view: {} for view in numbers}

    def _open_for(self, progress: Progress) -> None:
        """Sets up decoding for this edition. The mirror holds decoded rows, which are valid for one edition only."""
        views = [USERS, *(view.name for view in VIEWS)]
        self._kinds = {view: Kind(self.prefix + template_of(view), progress.opener(view), _SECONDS) for view in views}
        self._opened_for = progress.edition, progress.schema

    async def _advance(
        self, keys: Sequence[bytes], rows: Sequence[bytes], progress: Progress, since: int, *, everywhere: bool
    ) -> None:
        groups = self._redis.topology.split(keys)
        for node in self._redis.topology.nodes if everywhere else groups:
            indexes = groups.get(node, [])
            own = [self._progress_on(node), *(keys[at] for at in indexes)]
            await self._redis.run_on(
                node, _ADVANCE, own, progress.pack(), stamp(since), _SECONDS, *(rows[at] for at in indexes)
            )

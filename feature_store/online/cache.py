"""Redis as a cache of the store's feature rows.

Redis holds a progress of its own, up to which it has been told of every change. If that falls behind the store's,
through an outage or a crash, readers go to the store until an updater has made up the difference.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import cast

from feature_store.online.rows import PROGRESS_KEY, Progress, read_stored, stamp, unpack_progress
from feed_storage.redis.client import Redis, Script
from feed_storage.redis.connection import RedisDown
from feed_storage.truth.contract import FeatureRows

_SECONDS = 3600
# Redis does nothing else while a script runs.
_ROWS_PER_CALL = 400
_ADVANCE, _PUT = Script(__package__, "advance.lua"), Script(__package__, "put.lua")


class RowCache:
    def __init__(self, redis: Redis, stored: FeatureRows) -> None:
        self.prefix = redis.keys.feature % b""
        self._redis, self._stored = redis, stored
        self._progress_key = self.prefix + PROGRESS_KEY
        self._stored_version = 0

    async def get(self, keys: Sequence[bytes]) -> tuple[Progress, list[bytes]]:
        """One row for each key, which starts with `prefix`. Raises `Unavailable` if the store is needed and down."""
        try:
            held, *rows = await self._redis.get_many([self._progress_key, *keys])
        except RedisDown:
            return await self._load(keys)
        progress = unpack_progress(held)
        if not held or progress.version < self._stored_version:
            rows = [None] * len(keys)
        elif all(rows):
            return progress, cast(list[bytes], rows)
        missed = list({key for key, row in zip(keys, rows, strict=True) if not row})
        progress, loaded = await self._load(missed)
        with suppress(RedisDown):
            await self._advance(missed, loaded, progress, progress.version)
        found = dict(zip(missed, loaded, strict=True))
        return progress, [row or found[key] for key, row in zip(keys, rows, strict=True)]

    async def progress(self) -> Progress | None:
        """None if Redis holds no rows."""
        held = await self._redis.call("GET", self._progress_key)
        return unpack_progress(held) if held else None

    def expect(self, stored: Progress) -> None:
        """The store has got this far, so Redis is not to be read until it has too."""
        self._stored_version = max(self._stored_version, stored.version)

    async def publish(self, keys: Sequence[bytes], rows: Sequence[bytes], since: Progress, until: Progress) -> None:
        """Takes, by the store's keys, every row that changed between the two."""
        for start in range(0, len(keys) or 1, _ROWS_PER_CALL):
            end = start + _ROWS_PER_CALL
            complete_since = since if end >= len(keys) else until
            part = [self.prefix + key for key in keys[start:end]]
            await self._advance(part, rows[start:end], until, complete_since.version)

    async def put(self, keys: Sequence[bytes], rows: Sequence[bytes]) -> None:
        """Takes, by the store's keys, rows of users' views."""
        for start in range(0, len(keys), _ROWS_PER_CALL):
            end = start + _ROWS_PER_CALL
            await self._redis.run(_PUT, [self.prefix + key for key in keys[start:end]], _SECONDS, *rows[start:end])

    async def _load(self, keys: Sequence[bytes]) -> tuple[Progress, list[bytes]]:
        progress, rows = await read_stored(self._stored, [key.removeprefix(self.prefix) for key in keys])
        self.expect(progress)
        return progress, rows

    async def _advance(self, keys: Sequence[bytes], rows: Sequence[bytes], progress: Progress, since: int) -> None:
        await self._redis.run(_ADVANCE, [self._progress_key, *keys], progress.pack(), stamp(since), _SECONDS, *rows)

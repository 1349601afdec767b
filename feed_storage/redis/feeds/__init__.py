"""Stored feeds: one packed, capped Redis value for each active viewer."""

import secrets
import struct
from collections.abc import Iterable
from hashlib import sha1

from msgspec import Struct

from feed_storage.records.entries import TWO_RECORDS, Entries
from feed_storage.records.horizon import Horizon
from feed_storage.redis.client import Redis, Script

# Records, of which a repost takes two. `write.lua` has the same number.
CAP = 500
# Reading renews a feed once a day, so it lasts at least 30 days past the last read.
_LIFE_SECONDS = 31 * 86_400
_HEADER = struct.Struct("<qqII8s")
_APPEND = Script(__package__, "write.lua", "append.lua")
_ENDS = Script(__package__, "ends.lua")
_REPLACE = Script(__package__, "write.lua", "replace.lua")


class StoredFeed(Struct, frozen=True):
    """Above `floor`, it has every delivered entry of each account whose follow began at or before `covers`."""

    floor: int
    covers: int
    feeds_version: int
    authors_version: int
    packed: bytes

    @property
    def entries(self) -> Entries:
        return Entries.unpack(self.packed, _HEADER.size)

    @classmethod
    def unpack(cls, packed: bytes) -> "StoredFeed":
        floor, covers, feeds_version, authors_version, _ = _HEADER.unpack_from(packed)
        return cls(floor, covers, feeds_version, authors_version, packed)


class Feeds:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    async def append(self, viewers: Iterable[int], entry: bytes) -> None:
        """Skips viewers who have no feed."""
        key = self._redis.keys.feed
        await self._redis.run_each(_APPEND, [key % viewer for viewer in viewers], entry)

    async def signs(self, viewers: Iterable[int]) -> list[tuple[bytes, ...]]:
        """For each viewer, a fingerprint that changes when their stored feed or their ties do."""
        keys = self._redis.keys
        ends = await self._redis.run_each(
            _ENDS, [key % viewer for viewer in viewers for key in (keys.feed, keys.graph)]
        )
        return list(zip(ends[::2], ends[1::2], strict=True))

    async def open(self, viewer: int) -> StoredFeed:
        """Returns the feed.

        If it is missing, creates an empty one, so that posts fanned out during the rebuild are kept.
        """
        empty = _HEADER.pack(0, 0, 0, 0, secrets.token_bytes(8))
        held = await self._redis.call("SET", self._redis.keys.feed % viewer, empty, "NX", "GET", "EX", 60)
        return StoredFeed.unpack(held or empty)

    async def replace(self, viewer: int, old: StoredFeed, newest_first: Entries, floor: int, horizon: Horizon) -> None:
        """The entries must have been read after `old` was, and `old` after the horizon."""
        fitting = int((1 + (newest_first.flags & TWO_RECORDS > 0)).cumsum().searchsorted(CAP, side="right"))
        if fitting < len(newest_first):
            floor = max(floor, int(newest_first.id[fitting]))
        versions = (horizon.feeds_version, horizon.authors_version)
        header = _HEADER.pack(floor, horizon.watermark, *versions, secrets.token_bytes(8))
        feed = header + newest_first[:fitting][::-1].pack()
        digest = sha1(old.packed, usedforsecurity=False).hexdigest()
        await self._redis.run(_REPLACE, [self._redis.keys.feed % viewer], len(old.packed), digest, feed, _LIFE_SECONDS)

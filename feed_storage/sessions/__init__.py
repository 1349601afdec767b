"""What Redis keeps for a paging session: its frozen order, and where it showed what."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec import Struct, msgpack
from numpy.typing import NDArray

from feed_storage.records.entries import Entries
from feed_storage.records.ids import Ints
from feed_storage.redis.client import Redis, Script

IDLE_SECONDS = 15 * 60
# A chronological cursor never expires, so its memory of reposts is kept for longer.
_UNFROZEN_SECONDS = 86_400
_SIZES = struct.Struct("<II")
_SAVE = Script(__package__, "save.lua")


@dataclass(frozen=True, slots=True)
class Snapshot:
    # The entries of one post lie side by side.
    entries: Entries
    # For the first entries, as far as the model scored any.
    scores: NDArray[np.float64]
    first_seen: int

    def pack(self) -> bytes:
        return _SIZES.pack(self.first_seen, len(self.scores)) + self.scores.tobytes() + self.entries.pack()

    @classmethod
    def unpack(cls, packed: bytes) -> "Snapshot":
        first_seen, scored = _SIZES.unpack_from(packed)
        scores = np.frombuffer(packed, np.float64, scored, _SIZES.size)
        return cls(Entries.unpack(packed, _SIZES.size + scores.nbytes), scores, first_seen)


class LastPage(Struct, frozen=True, array_like=True):
    """Asking for the page at `next_place` counts as seeing these posts."""

    next_place: int
    request_id: str
    posts: list[int]


@dataclass(frozen=True, slots=True)
class Saved:
    snapshot: Snapshot | None
    # Pairs of numbers, in which the pages note the posts that could come again.
    shown: Ints
    last_page: LastPage | None

    @classmethod
    def unpack(cls, snapshot: bytes | None, shown: bytes | None, last_page: bytes | None) -> "Saved":
        return cls(
            Snapshot.unpack(snapshot) if snapshot else None,
            np.frombuffer(shown or b"", np.int64).reshape(-1, 2),
            msgpack.decode(last_page, type=LastPage) if last_page else None,
        )


NOTHING_SAVED = Saved.unpack(None, None, None)


class Sessions:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    def keys(self, owner: int, session: int) -> list[bytes]:
        """In the order that `Saved.unpack` takes their values."""
        keys = self._redis.keys
        return [key % (owner, session) for key in (keys.snapshot, keys.shown, keys.last_page)]

    async def save(
        self,
        keys: Sequence[bytes],
        snapshot: Snapshot | None,
        shown: Sequence[tuple[int, int]],
        last_page: LastPage | None,
        *,
        frozen: bool,
    ) -> None:
        values = (
            snapshot.pack() if snapshot else b"",
            np.array(shown, np.int64).tobytes(),
            msgpack.encode(last_page) if last_page else b"",
        )
        lives = (IDLE_SECONDS, IDLE_SECONDS if frozen else _UNFROZEN_SECONDS, IDLE_SECONDS)
        await self._redis.run(_SAVE, keys, *values, *lives)

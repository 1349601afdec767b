"""What Redis keeps for a paging session: its frozen order, and the notes of its pages."""

import struct
from collections.abc import Sequence
from itertools import starmap

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from feed_storage.records.entries import Entries, loops
from feed_storage.redis.client import Redis, Script

IDLE_SECONDS = 15 * 60
# A chronological cursor never expires, so its memory of reposts is kept for longer.
_UNFROZEN_SECONDS = 86_400
_SIZES, _NOTE = struct.Struct("<IIQ"), struct.Struct("<qq")
_NOTE_DOWN = Script(__package__, "note.lua")


class Snapshot(Struct, frozen=True):
    # The entries of one post lie side by side.
    entries: Entries
    # For the first entries, as far as the model scored any.
    scores: NDArray[np.float64]
    first_seen: int

    def pack(self) -> bytes:
        sizes = _SIZES.pack(self.first_seen, len(self.scores), len(self.entries))
        return b"".join([sizes, self.scores.data, loops().pack_candidates(self.entries.columns).data])

    @classmethod
    def unpack(cls, packed: bytes) -> "Snapshot":
        first_seen, scored, count = _SIZES.unpack_from(packed)
        scores = np.frombuffer(packed, np.float64, scored, _SIZES.size)
        words = np.frombuffer(packed, np.int64, -1, _SIZES.size + scores.nbytes)
        return cls(Entries(loops().unpack_candidates(words, count)), scores, first_seen)


class Saved(Struct, frozen=True):
    snapshot: Snapshot | None = None
    notes: Sequence[tuple[int, int]] = ()

    @classmethod
    def unpack(cls, snapshot: bytes | None, notes: bytes | None) -> "Saved":
        return cls(Snapshot.unpack(snapshot) if snapshot else None, list(_NOTE.iter_unpack(notes)) if notes else ())


class SessionKeys:
    def __init__(self, redis: Redis, owner: int, number: int, is_frozen: bool) -> None:
        self._redis, self._is_frozen = redis, is_frozen
        self._seconds = IDLE_SECONDS if is_frozen else _UNFROZEN_SECONDS
        # In the order that `Saved.unpack` takes their values.
        self.keys = self._snapshot, self._notes = [
            key % (owner, number) for key in (redis.keys.snapshot, redis.keys.notes)
        ]

    async def freeze(self, snapshot: Snapshot) -> None:
        await self._redis.call("SET", self._snapshot, snapshot.pack(), "EX", self._seconds)

    async def note(self, notes: Sequence[tuple[int, int]]) -> None:
        await self._redis.run(_NOTE_DOWN, [self._notes], b"".join(starmap(_NOTE.pack, notes)), self._seconds)

    def renew(self, has_notes: bool) -> None:
        if self._is_frozen:
            self._redis.tell(self._snapshot, "EXPIRE", self._snapshot, self._seconds)
        if has_notes:
            self._redis.tell(self._notes, "EXPIRE", self._notes, self._seconds)

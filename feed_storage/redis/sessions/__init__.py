"""What Redis keeps for a paging session: its frozen order, and the notes of its pages."""

import struct
from collections.abc import Sequence
from itertools import starmap

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from feed_storage.records.entries import NO_ENTRIES, Entries, loops
from feed_storage.redis.client import Redis, Script

IDLE_SECONDS = 15 * 60
# A chronological cursor never expires, so its memory of reposts is kept for longer.
_UNFROZEN_SECONDS = 86_400
_SIZES, _NOTE = struct.Struct("<4Iq"), struct.Struct("<qq")
_NOTE_DOWN = Script(__package__, "note.lua")


class Snapshot(Struct, frozen=True):
    # The entries of one post lie side by side.
    entries: Entries
    # For the first entries, as far as the model scored any.
    scores: NDArray[np.float64]
    first_seen: int
    # How many entries are in the frozen order. Any others are a fallback's, and are merged into the tail by time.
    ordered: int
    # If it is above 0, a refill of the entries up to this ID comes next.
    floor: int = 0

    def led_by(self, first: Entries) -> "Snapshot":
        """With these entries before all others. Their posts must not be in it already."""
        scores, count = np.concatenate([np.zeros(len(first)), self.scores]), len(first)
        entries = Entries.join([first, self.entries])
        return Snapshot(entries, scores, self.first_seen + count, self.ordered + count, self.floor)

    def pack(self) -> bytes:
        sizes = _SIZES.pack(self.first_seen, self.ordered, len(self.scores), len(self.entries), self.floor)
        return b"".join([sizes, self.scores.data, loops().pack_candidates(self.entries.columns).data])

    @classmethod
    def unpack(cls, packed: bytes) -> "Snapshot":
        first_seen, ordered, scored, count, floor = _SIZES.unpack_from(packed)
        scores = np.frombuffer(packed, np.float64, scored, _SIZES.size)
        words = np.frombuffer(packed, np.int64, -1, _SIZES.size + scores.nbytes)
        return cls(Entries(loops().unpack_candidates(words, count)), scores, first_seen, ordered, floor)


NO_SNAPSHOT = Snapshot(NO_ENTRIES, np.empty(0), 0, 0)


class Saved(Struct, frozen=True):
    snapshot: Snapshot | None = None
    notes: Sequence[tuple[int, int]] = ()
    refill: Snapshot | None = None

    @classmethod
    def unpack(cls, snapshot: bytes | None, notes: bytes | None, refill: bytes | None = None) -> "Saved":
        first, latest = Snapshot.unpack(snapshot) if snapshot else None, Snapshot.unpack(refill) if refill else None
        return cls(first, list(_NOTE.iter_unpack(notes)) if notes else (), latest)


class SessionKeys:
    def __init__(self, redis: Redis, owner: int, number: int, is_frozen: bool, refill_top: int = 0) -> None:
        self._redis, self._owner, self._number, self._is_frozen = redis, owner, number, is_frozen
        self._seconds = IDLE_SECONDS if is_frozen else _UNFROZEN_SECONDS
        self._snapshot, self._notes = redis.keys.snapshot % (owner, number), redis.keys.notes % (owner, number)
        self._refills = [self._refill_key(refill_top)] if refill_top else []
        # In the order that `Saved.unpack` takes their values.
        self.keys = [self._snapshot, self._notes, *self._refills]

    async def freeze(self, snapshot: Snapshot) -> None:
        await self._redis.call("SET", self._snapshot, snapshot.pack(), "EX", self._seconds)

    async def refill(self, top: int) -> Snapshot | None:
        packed = await self._redis.call("GETEX", self._refill_key(top), "EX", self._seconds)
        return Snapshot.unpack(packed) if packed else None

    async def freeze_refill(self, top: int, refill: Snapshot) -> Snapshot:
        """Returns the one that was frozen first, in case two calls with the same cursor have each made one."""
        packed = await self._redis.call("SET", self._refill_key(top), refill.pack(), "NX", "GET", "EX", self._seconds)
        return Snapshot.unpack(packed) if packed else refill

    async def note(self, notes: Sequence[tuple[int, int]]) -> None:
        await self._redis.run(_NOTE_DOWN, [self._notes], b"".join(starmap(_NOTE.pack, notes)), self._seconds)

    def renew(self, has_notes: bool) -> None:
        for key in [self._snapshot] * self._is_frozen + [self._notes] * has_notes + self._refills:
            self._redis.tell(key, "EXPIRE", key, self._seconds)

    def _refill_key(self, top: int) -> bytes:
        return self._redis.keys.snapshot % (self._owner, self._number ^ top)

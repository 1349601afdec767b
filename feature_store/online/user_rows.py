"""The rows of users' views in our store: written by the Feast plug-in, and read in batches straight into numpy.

A row is its time in microseconds, a count of slots, a float64 for each slot, and then whatever the plug-in needs
for values that a float64 can't hold. A view's slots are only ever added to, so the count says which schema a
row has, and a row stays readable when its view gains or loses a field.
"""

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np
from numpy.typing import NDArray

from feature_store.online.rows import STAMP_BYTES, stamp
from feed_storage.store.contract import Documents
from feed_storage.store.documents import update_document

# The caller's IDs for one row, in the alphabetical order of their join keys.
Ids = tuple[str, ...]
# A name and a type.
Slot = tuple[str, str]

_HEADER_BYTES = STAMP_BYTES + 8


class _Slots(msgspec.Struct, frozen=True):
    # A view that is deleted and made again starts with no rows.
    edition: int = 0
    slots: tuple[Slot, ...] = ()


@dataclass(frozen=True)
class Layout:
    prefix: bytes
    # The slot of each of the fields that it was made for.
    indexes: tuple[int, ...]

    @property
    def width(self) -> int:
        return max(self.indexes, default=-1) + 1

    def keys(self, rows: Sequence[Ids]) -> list[bytes]:
        return [self.prefix + key for key in map(msgspec.json.encode, rows)]

    def pack(self, microseconds: int, numbers: Sequence[float], rest: bytes) -> bytes:
        slots = [np.nan] * self.width
        for index, number in zip(self.indexes, numbers, strict=True):
            slots[index] = number
        return stamp(max(microseconds, 1)) + struct.pack(f"<Q{len(slots)}d", len(slots), *slots) + rest

    def unpack(self, rows: Sequence[bytes]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The fields' numbers, and each row's time in milliseconds."""
        # A fixed-width string type cuts longer rows and pads shorter ones.
        words = np.array(rows, f"S{_HEADER_BYTES + 8 * self.width}").view("<u8").reshape(len(rows), 2 + self.width)
        indexes = np.array(self.indexes, np.uint64)
        numbers = np.where(indexes < words[:, 1:2], words.view("<f8")[:, 2 + indexes], np.nan)
        return numbers, words.view(">u8")[:, 0] / 1000


def rest_of(row: bytes) -> bytes:
    return row[_HEADER_BYTES + 8 * int.from_bytes(row[STAMP_BYTES:_HEADER_BYTES], "little") :]


async def layout_of(documents: Documents, project: str, view: str, fields: Sequence[Slot]) -> Layout:
    """Gives a slot to each field that has none yet."""
    known = await _change(
        documents,
        f"{project}/{view}",
        lambda old: _Slots(old.edition, (*old.slots, *(field for field in fields if field not in old.slots))),
    )
    return Layout(f"{project}/{view}:{known.edition}".encode(), tuple(map(known.slots.index, fields)))


async def forget_rows(documents: Documents, project: str, view: str) -> None:
    await _change(documents, f"{project}/{view}", lambda old: _Slots(old.edition + 1))


async def _change(documents: Documents, view: str, change: Callable[[_Slots], _Slots]) -> _Slots:
    def decode(stored: bytes | None) -> _Slots:
        return msgspec.json.decode(stored, type=_Slots) if stored else _Slots()

    return (await update_document(documents, f"feature_slots:{view}", decode, msgspec.json.encode, change)).new

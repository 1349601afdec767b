"""The mirror's shelf for rows of one width, kept side by side in an array.

A page reads some hundreds of rows out of hundreds of thousands. As Python objects in a dictionary, each costs several
waits for memory, one after the other. Here one compiled loop copies them all into a matrix.
"""

from collections.abc import Collection, Mapping

import numba
import numpy as np

from feed_storage.compiled import INT, INTS, TABLE, compiled_for, inner
from feed_storage.records.ids import Ints

_WRITABLE_INTS, _WRITABLE_TABLE = numba.int64[::1], numba.int64[:, ::1]
_SPREAD = 0x2545F4914F6CDD1D
# The ID of a row that is not in use.
_FREE = -(2**63)
_MORE_ROWS = 1024
# Copying a large table would hold up pages, so one that outgrows its first rows reserves this much. The system gives
# it memory only as rows are written.
_RESERVED_BYTES = 64 << 20


class RowTable:
    overhead = 400

    def __init__(self, width: int, blank: bytes = b"") -> None:
        """`width` is in bytes, and a multiple of 8. In a matrix, `blank` stands for a value that is empty."""
        self._blank = blank
        # Each row begins with its ID.
        self._rows = self._reserved = np.empty((0, 1 + width // 8), np.int64)
        self._free: list[int] = []
        self._grow()
        self._make_index()

    def gather(self, ids: Ints) -> tuple[Ints, list[int]]:
        """A matrix with a row for each ID, and the distinct IDs that are not here, whose rows are zeros."""
        rows, lacking = _gather(self._index, self._rows, ids)
        return rows, list(set(lacking.tolist()))

    def look_up(self, names: Collection[int]) -> tuple[dict[int, bytes], list[int]]:
        rows, lacking = self.gather(np.fromiter(names, np.int64, len(names)))
        absent = set(lacking)
        found = {name: rows[at].tobytes() for at, name in enumerate(names) if name not in absent}
        return {name: b"" if row == self._blank else row for name, row in found.items()}, lacking

    def __len__(self) -> int:
        return len(self._rows) - len(self._free)

    def __setitem__(self, name: int, row: bytes) -> None:
        """The ID must not be here already."""
        if not self._free:
            self._grow()
        if not self._room:
            self._make_index()
        self._room -= 1
        _insert(self._index, self._rows, self._free.pop(), name, np.frombuffer(row or self._blank, np.int64))

    def __delitem__(self, name: int) -> None:
        # The index keeps pointing at the row, and searches step over it, since it has another ID.
        self._free.append(_release(self._index, self._rows, name))

    def _grow(self) -> None:
        count, words = self._rows.shape
        if count + _MORE_ROWS > len(self._reserved):
            room = max(2 * count, _RESERVED_BYTES // (8 * words)) if count else _MORE_ROWS
            self._reserved = np.empty((room, words), np.int64)
            self._reserved[:count] = self._rows
        self._rows = self._reserved[: count + _MORE_ROWS]
        self._rows[count:, 0] = _FREE
        self._free = list(range(count, len(self._rows)))

    def _make_index(self) -> None:
        self._index = np.full(1 << (3 * len(self._rows)).bit_length(), -1)
        _index_all(self._index, self._rows)
        # How many more rows the index takes before it is half full.
        self._room = len(self._index) // 2 - len(self)


def set_rows(matrix: Ints, ids: Ints, rows: Mapping[int, bytes]) -> None:
    """Puts rows that were read elsewhere into a matrix from `gather`."""
    if rows and (found := [at for at, name in enumerate(ids.tolist()) if name in rows]):
        packed = b"".join(map(rows.__getitem__, ids[found].tolist()))
        matrix[found] = np.frombuffer(packed, np.int64).reshape(len(found), -1)


@inner
def _first_slot(index: Ints, name: int) -> int:
    return (name * _SPREAD >> 32) & (len(index) - 1)


@inner
def _slot(index: Ints, rows: Ints, name: int) -> int:
    """Where the index points to this ID's row, or else the empty slot at which the search ends."""
    slot = _first_slot(index, name)
    while index[slot] >= 0 and rows[index[slot], 0] != name:
        slot = (slot + 1) & (len(index) - 1)
    return slot


@compiled_for(INTS, TABLE, INTS)
def _gather(index: Ints, rows: Ints, ids: Ints) -> tuple[Ints, Ints]:
    matrix, lacking, count = np.zeros((len(ids), rows.shape[1] - 1), np.int64), np.empty(len(ids), np.int64), 0
    # In loops without a branch the processor fetches many rows from memory at once. Most are at their first slot.
    at_first = np.empty(len(ids), np.int64)
    for at in range(len(ids)):
        at_first[at] = index[_first_slot(index, ids[at])]
    for at in range(len(ids)):
        at_first[at] |= -(rows[at_first[at], 0] != ids[at])
    for at in range(len(ids)):
        row = at_first[at] if at_first[at] >= 0 else index[_slot(index, rows, ids[at])]
        if row < 0:
            lacking[count], count = ids[at], count + 1
        else:
            for column in range(matrix.shape[1]):
                matrix[at, column] = rows[row, column + 1]
    return matrix, lacking[:count]


@compiled_for(_WRITABLE_INTS, _WRITABLE_TABLE, INT, INT, INTS)
def _insert(index: Ints, rows: Ints, row: int, name: int, values: Ints) -> None:
    index[_slot(index, rows, name)] = row
    rows[row, 0] = name
    rows[row, 1:] = values


@compiled_for(INTS, _WRITABLE_TABLE, INT)
def _release(index: Ints, rows: Ints, name: int) -> int:
    row: int = index[_slot(index, rows, name)]
    rows[row, 0] = _FREE
    return row


@compiled_for(_WRITABLE_INTS, TABLE)
def _index_all(index: Ints, rows: Ints) -> None:
    for row in range(len(rows)):
        if rows[row, 0] != _FREE:
            index[_slot(index, rows, rows[row, 0])] = row

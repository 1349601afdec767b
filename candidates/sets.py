"""Columns of IDs as sets. A hash table is several times quicker here than sorting and searching."""

import numpy as np
from numpy.typing import NDArray

from feed_storage.compiled import INT, INTS, compiled_for, find, inner
from feed_storage.records.ids import Ints, Mask

_SPREAD = 0x2545F4914F6CDD1D
# A binary search takes about as long as putting this many members in a hash table.
_SEARCH_COST = 8


@inner
def _slot(table: NDArray[np.int32], members: Ints, value: int) -> np.uint64:
    """Where the table has the value's place in `members`, or else would put it."""
    # Unsigned indexes spare numba its check for negative ones.
    mask = np.uint64(len(table) - 1)
    slot = np.uint64(value * _SPREAD >> 40) & mask
    while table[slot] >= 0 and members[np.uint64(table[slot])] != value:
        slot = (slot + np.uint64(1)) & mask
    return slot


@compiled_for(INTS, INTS)
def indexes_in(values: Ints, members: Ints) -> Ints:
    """For each value, its first place in `members`, or -1."""
    # In a table that is mostly empty, a search seldom takes a second step.
    size = 256
    while size < 5 * len(members):
        size *= 2
    table, indexes = np.empty(size, np.int32), np.empty(len(values), np.int64)
    table[:] = -1
    for index in range(len(members) - 1, -1, -1):
        table[_slot(table, members, members[index])] = index
    for at in range(len(values)):
        indexes[at] = table[_slot(table, members, values[at])]
    return indexes


@compiled_for(INTS, INTS)
def indexes_in_sorted(values: Ints, ascending: Ints) -> Ints:
    """`indexes_in` for members that are sorted and distinct. If they are many, it reads few of them."""
    if len(ascending) < _SEARCH_COST * len(values):
        return indexes_in(values, ascending)
    indexes = np.empty(len(values), np.int64)
    for at in range(len(values)):
        indexes[at] = find(ascending, values[at])
    return indexes


@compiled_for(INTS, INTS)
def is_in(values: Ints, members: Ints) -> Mask:
    found: Mask = indexes_in(values, members) >= 0
    return found


@compiled_for(INTS)
def is_first(values: Ints) -> Mask:
    first: Mask = indexes_in(values, values) == np.arange(len(values))
    return first


@compiled_for(INTS)
def count_before(values: Ints) -> Ints:
    """For each value, how often it has come before."""
    counts, so_far = indexes_in(values, values), np.zeros(len(values), np.int64)
    for at in range(len(values)):
        first = counts[at]
        counts[at] = so_far[first]
        so_far[first] += 1
    return counts


@compiled_for(INTS, INTS)
def split(values: Ints, ascending: Ints) -> tuple[Ints, Ints]:
    """Those that are among the others, and those that aren't. However many the others are, it reads few of them."""
    found = indexes_in_sorted(values, ascending) >= 0
    return values[found], values[~found]


@compiled_for(INTS)
def highest(ids: Ints) -> int:
    """Or 0."""
    found = 0
    for each in ids:
        found = max(found, each)
    return found


@compiled_for(INTS, INT)
def contains(ids: Ints, value: int) -> bool:
    return value in ids

"""Snowflake IDs: 41 bits of milliseconds since 2000, 10 of generator, 12 of sequence."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]
_Ids = TypeVar("_Ids", int, Ints)

EPOCH = 946_684_800_000
SEQUENCE_BITS = 12
TIME_SHIFT = 22
MAX_ID = 2**63 - 1

LEASED_GENERATORS = range(896)
# For posts that `PutPost` stores at their own time.
PUT_GENERATORS = range(896, 960)
IMPORT_GENERATORS = range(960, 1024)

NO_INTS: Ints = np.empty(0, np.int64)


def id_at(time: int, generator: int = 0) -> int:
    """The first ID that a generator could issue in this millisecond."""
    return (time - EPOCH) << TIME_SHIFT | generator << SEQUENCE_BITS


def time_of(ids: _Ids) -> _Ids:
    return (ids >> TIME_SHIFT) + EPOCH


def generator_of(id_: int) -> int:
    return id_ % (1 << TIME_SHIFT) >> SEQUENCE_BITS


def among(values: Ints, ascending: Ints) -> Mask:
    """`np.isin` for a sorted second argument, without its set-up cost."""
    if not len(ascending):
        return np.zeros(len(values), np.bool_)
    found: Mask = ascending.take(ascending.searchsorted(values), mode="clip") == values
    return found

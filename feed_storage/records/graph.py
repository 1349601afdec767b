"""One account's ties to others."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from feed_storage.records.ids import NO_INTS, Ints


class Tie(IntEnum):
    FOLLOWS = 1
    BLOCKS = 2
    BLOCKED_BY = 3
    MUTES = 4


@dataclass(frozen=True, slots=True)
class Graph:
    """Every array of accounts is ascending."""

    following: Ints
    # For each followed account, the ID of the change that began the follow.
    since: Ints
    # Blocked in either direction, or muted.
    barred: Ints
    unfollowed: Ints

    def pack(self) -> bytes:
        sizes = np.array([len(self.following), len(self.barred)])
        return np.concatenate([sizes, self.following, self.since, self.barred, self.unfollowed]).tobytes()

    @classmethod
    def unpack(cls, packed: bytes) -> "Graph":
        values = np.frombuffer(packed, np.int64)
        follows, barred = values[:2].tolist()
        a, b, c = 2 + follows, 2 + 2 * follows, 2 + 2 * follows + barred
        return cls(values[2:a], values[a:b], values[b:c], values[c:])


NO_GRAPH = Graph(NO_INTS, NO_INTS, NO_INTS, NO_INTS)

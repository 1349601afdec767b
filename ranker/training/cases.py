"""The unit of training and evaluation. A case is the posts that one viewer had before them at one instant."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feed_storage.records.ids import Ints, Mask

UNKNOWN_POSITION = -1

CASE_ROW = np.dtype(
    [
        # The same for all rows of a case. Its features are taken as they stood just before `time`.
        *((name, "<i8") for name in ("case", "time", "viewer")),
        # 0 unless it was served in a session.
        ("session", "<i8"),
        ("post", "<i8"),
        # The post's index within the whole case.
        ("rank", "<i4"),
        # Where in the feed it was served.
        ("position", "<i4"),
    ]
)


@dataclass(frozen=True)
class Cases:
    """Some cases in memory, with a row for each post. They are in order of time, and a case's rows are together."""

    rows: NDArray[Any]
    # For each action, the rows that it followed.
    outcomes: Mapping[str, Mask]

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: slice | Mask | Ints) -> "Cases":
        return Cases(self.rows[rows], {action: label[rows] for action, label in self.outcomes.items()})

    @cached_property
    def starts(self) -> Ints:
        """The first row of each case."""
        return np.flatnonzero(np.diff(self.rows["case"], prepend=-1))

    @property
    def sizes(self) -> Ints:
        return np.diff(self.starts, append=len(self.rows))

    def label(self, *actions: str) -> Mask:
        """Whether any of the actions followed."""
        label = np.zeros(len(self.rows), np.bool_)
        for action in actions:
            label |= self.outcomes.get(action, False)
        return label

    def chunks(self, rows: int) -> Iterator[slice]:
        """Of whole cases, and about this many rows."""
        firsts = self.starts[np.flatnonzero(np.diff(self.starts // rows, prepend=-1))].tolist()
        return map(slice, firsts, [*firsts[1:], len(self.rows)])

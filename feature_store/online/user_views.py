"""A feature view from a user's own repository, as the read path sees it."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from feature_store.online.catalog import Listing
from feature_store.online.user_rows import Ids, Layout
from feature_store.request import JOIN_KEYS, FeatureRequest

# The values of each row's features, and each row's time in Unix milliseconds.
Table = tuple[NDArray[np.float64], NDArray[np.float64]]


@dataclass(frozen=True, eq=False)
class UserView:
    # In alphabetical order.
    join_keys: Sequence[str]
    # By full name, in the order of a table's columns.
    features: Mapping[str, Listing]
    # Zero for no limit.
    ttl_ms: float
    # Where our own store has the rows, or else how to ask another store. That may raise `Unavailable`.
    source: Layout | Callable[[Sequence[Ids]], Awaitable[Table]]

    def ids(self, request: FeatureRequest) -> tuple[list[Ids], list[int]]:
        """The distinct rows that the request needs, and which of them each post has."""
        distinct: dict[Ids, int] = {}
        each = zip(*(JOIN_KEYS[key](request) for key in self.join_keys), strict=True)
        indexes = [distinct.setdefault(ids, len(distinct)) for ids in each]
        return list(distinct), indexes

    def unexpired(self, table: Table, now: int) -> NDArray[np.float64]:
        """Feast's offline join leaves out a value older than the `ttl`, so serving must too."""
        values, times = table
        return np.where((times < now - self.ttl_ms)[:, None], np.nan, values) if self.ttl_ms else values

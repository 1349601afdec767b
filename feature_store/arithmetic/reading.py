"""A request's rows, opened as columns with one value for each post."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from feature_store.arithmetic.schema import Rows, View
from feature_store.arithmetic.views import (
    AUTHOR_STATS,
    CONVERSATION,
    POST_STATS,
    RECENT_ENGAGERS,
    VIEWER_AUTHOR,
    VIEWER_CONVERSATION,
    VIEWER_STATS,
)
from feature_store.request import FeatureRequest
from feed_storage.records.ids import Ints, time_of

Records = NDArray[Any]


class Reading:
    """Everything that a feature may be computed from."""

    def __init__(self, request: FeatureRequest, rows: Rows) -> None:
        posts, viewer = request.posts, request.viewer
        ids, authors = [post.id for post in posts], [post.author for post in posts]
        roots = [post.ancestors[0] if post.ancestors else post.id for post in posts]
        self.request = request
        self.now = float(request.now)
        self.created = time_of(np.array(ids, np.int64)).astype(np.float64)
        self.authors = np.array(authors, np.int64)
        self.roots = np.array(roots, np.int64)
        self.post = _records(POST_STATS, rows, ids)
        self.author = _records(AUTHOR_STATS, rows, authors)
        self.conversation = _records(CONVERSATION, rows, roots)
        self.viewer = _records(VIEWER_STATS, rows, [viewer])
        self.partners = pairs(VIEWER_AUTHOR, _row(VIEWER_AUTHOR, rows, viewer))
        self.pair = find(self.partners, self.authors)
        self.part = find(pairs(VIEWER_CONVERSATION, _row(VIEWER_CONVERSATION, rows, viewer)), self.roots)
        first = POST_STATS.names.index("engager_0")
        self.engagers: Ints = as_table(self.post).view("<i8")[:, first : first + RECENT_ENGAGERS].T.copy()


def as_table(records: Records) -> NDArray[np.float64]:
    """A column for each field. Those of IDs are meaningless as floats."""
    return records.view("<f8").reshape(len(records), records.itemsize // 8)


def pairs(view: View, row: bytes | None) -> Records:
    """The row's records, after one of zeros that stands for every pair that it lacks."""
    return np.frombuffer(bytes(view.dtype.itemsize) + (row or b""), view.dtype)


def places(records: Records, others: Ints) -> Ints:
    """Where each of the others is in the result of `pairs`."""
    known = records.view("<i8")[:: records.itemsize // 8]
    at = known.searchsorted(others)
    found: Ints = at * (known.take(at, mode="clip") == others)
    return found


def find(records: Records, others: Ints) -> Records:
    return records.take(places(records, others))


def _row(view: View, rows: Rows, number: int) -> bytes | None:
    return rows.get(view.name, {}).get(number)


def _records(view: View, rows: Rows, numbers: list[int]) -> Records:
    stored, unknown = rows.get(view.name, {}).get, view.unknown
    return np.frombuffer(b"".join([stored(number) or unknown for number in numbers]), view.dtype)

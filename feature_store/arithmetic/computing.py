"""From a request and its rows to the matrix that a model reads."""

from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from feature_store.arithmetic import views
from feature_store.arithmetic.features import FEATURES, GROUPS
from feature_store.arithmetic.reading import Reading, pairs, places
from feature_store.arithmetic.schema import Rows
from feature_store.request import FeatureRequest
from feed_storage.records.ids import Ints

_ENDS = list(accumulate(len(group.features) for group in GROUPS))
_STEPS = [(slice(end - len(group.features), end), group.values) for group, end in zip(GROUPS, _ENDS, strict=True)]


def needed(request: FeatureRequest) -> dict[str, list[int]]:
    """For each view, the distinct rows that `compute` reads."""
    viewer = [request.viewer] if request.viewer > 0 else []
    return {
        views.POST_STATS.name: list({post.id for post in request.posts}),
        views.AUTHOR_STATS.name: list({post.author for post in request.posts}),
        views.CONVERSATION.name: list({post.root for post in request.posts}),
        views.VIEWER_STATS.name: viewer,
        views.VIEWER_AUTHOR.name: viewer,
        views.VIEWER_CONVERSATION.name: viewer,
    }


def compute(request: FeatureRequest, rows: Rows) -> NDArray[np.float32]:
    """A row for each post and a column for each of `FEATURES`. Each column is contiguous."""
    reading = Reading(request, rows)
    columns = np.empty((len(FEATURES), len(request.posts)), np.float32)
    for place, values in _STEPS:
        columns[place] = values(reading)
    return columns.T


def affinity(row: bytes | None, authors: Ints) -> NDArray[np.float64]:
    """How often a viewer has engaged with each author, from the viewer's row of `VIEWER_AUTHOR`."""
    partners = pairs(views.VIEWER_AUTHOR, row)
    counts: NDArray[np.float64] = np.maximum(partners["engagements"].take(places(partners, authors)), 0)
    return counts

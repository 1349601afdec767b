"""The arithmetic of the features in `topics`, compiled."""

import numba
import numpy as np
from numpy.typing import NDArray

from feature_store.arithmetic.context import CATEGORIES
from feed_storage.compiled import INTS, TABLE, compiled_for, inner
from feed_storage.records.ids import Ints

Floats = NDArray[np.float64]

# In the order of `topics.PREFIXES`.
_NUMBER, _CATEGORY, _AFFINITY = range(3)


@inner
def _collect(numbers: Floats, posts: Ints, start: int, end: int) -> Floats:
    """All that the posts have between two columns."""
    found, count = np.empty(len(posts) * (end - start)), 0
    for post in posts:
        for at in range(start, end):
            if np.isnan(numbers[post, at]):
                break
            found[count], count = numbers[post, at], count + 1
    return found[:count]


@inner
def _most_matches(own: Floats, others: Floats) -> int:
    """How often the commonest of a post's own categories is among the others."""
    most = 0
    for category in own:
        if np.isnan(category):
            break
        matches = 0
        for at in range(len(others)):
            matches += others[at] == category
        most = max(most, matches)
    return most


@compiled_for(numba.float32[:, ::1], TABLE, numba.float64[:, ::1], INTS, INTS, INTS, INTS)
def fill_topics(
    values: NDArray[np.float32],
    steps: Ints,
    numbers: Floats,
    candidates: Ints,
    candidate_bounds: Ints,
    engaged: Ints,
    engaged_bounds: Ints,
) -> None:
    """A step is a column of `values`, its formula, and the columns of `numbers` between which it reads."""
    for request in range(len(candidate_bounds) - 1):
        posts = engaged[engaged_bounds[request] : engaged_bounds[request + 1]]
        for step in steps:
            column, formula, start, end = step[0], step[1], step[2], step[3]
            of_viewer = _collect(numbers, posts, start, end if formula == _AFFINITY else start)
            for row in range(candidate_bounds[request], candidate_bounds[request + 1]):
                own = numbers[candidates[row], start:end]
                if formula == _NUMBER or np.isnan(own[0]):
                    values[row, column] = own[0]
                elif formula == _CATEGORY:
                    values[row, column] = own[0] % CATEGORIES
                else:
                    # With one more post, so that a single like is not a share of 1.
                    values[row, column] = _most_matches(own, of_viewer) / (len(posts) + 1)

"""Predicts who will visit in a given hour, from who visited around that hour on earlier days."""

from collections.abc import Mapping

import numpy as np

from feed_storage.records.ids import NO_INTS, Ints

DAYS = 14
# A visit counts less for each day of its age, and less if it was an hour earlier or later.
_FADING = 0.85
_NEARNESS = {-1: 0.5, 0: 1.0, 1: 0.5}
# The lowest score that counts. One visit gives at most 1, so it takes two.
_LEAST = 1.01


def telling_hours(hour: int) -> dict[int, float]:
    """The past hours that predict visits in this one, with their weights. Hours are counted from 1970."""
    days = range(1, DAYS + 1)
    return {hour - 24 * day + off: near * _FADING ** (day - 1) for day in days for off, near in _NEARNESS.items()}


def likely_visitors(hour: int, visitors: Mapping[int, Ints]) -> Ints:
    """The likeliest first."""
    weights = {past: weight for past, weight in telling_hours(hour).items() if past in visitors}
    accounts, indexes = np.unique(np.concatenate([NO_INTS, *(visitors[past] for past in weights)]), return_inverse=True)
    each = np.repeat(list(weights.values()), np.array([len(visitors[past]) for past in weights], np.int64))
    scores = np.bincount(indexes, each, len(accounts))
    order = np.argsort(-scores, kind="stable")
    return accounts[order[scores[order] >= _LEAST]]

"""The shapes that features come in. Alike ones form a group, which is computed in one numpy pass."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import numpy as np

from feature_store.arithmetic.reading import Reading, as_table
from feature_store.arithmetic.schema import View
from feed_storage.records.clock import DAY, SECOND

# "Never" reads as this long ago and not as NaN, so that a constraint on the feature covers it too.
LONGEST_SECONDS = 365 * DAY / SECOND


@dataclass(frozen=True)
class Feature:
    name: str
    description: str
    # For a constrained model: 1 if more of it must never make a post worse, -1 if never better.
    direction: int = 0


@dataclass(frozen=True)
class Group:
    features: Sequence[Feature]
    # A row for each feature, with a column for each post or one for all.
    values: Callable[[Reading], Any]


def single(name: str, description: str, values: Callable[[Reading], Any], direction: int = 0) -> Group:
    return Group([Feature(name, description, direction)], values)


def counts(view: View, records: str, rising: Sequence[str] = ()) -> Group:
    fields = [field for field in view.fields if field.kind == "count"]
    first, read = view.fields.index(fields[0]), attrgetter(records)
    features = [Feature(f"{view.name}__{f.name}", f.description, int(f.name in rising)) for f in fields]
    return Group(features, lambda r: as_table(read(r)).T[first : first + len(fields)])


# For each count after `impressions` in a tally: its rate's name, and what that is taken to be at first.
_RATES = {
    "click_rate": 0.2,
    "dwell_rate": 0.3,
    "like_rate": 0.02,
    "reply_rate": 0.003,
    "repost_rate": 0.003,
    "hide_rate": 0.001,
    "long_dwell_rate": 0.2,
    "mean_log_dwell": 2.0,
}
_PRIOR_IMPRESSIONS = 5
_PRIOR_COUNTS = np.array([*_RATES.values()])[:, None] * _PRIOR_IMPRESSIONS


def rates(view: View, records: str) -> Group:
    read = attrgetter(records)

    def smoothed(r: Reading) -> Any:
        tally = as_table(read(r)).T
        return (tally[1 : 1 + len(_RATES)] + _PRIOR_COUNTS) / np.where(tally[0], tally[0] + _PRIOR_IMPRESSIONS, np.nan)

    features = [
        Feature(f"{view.name}__{rate}", f"`{count}` for each impression, smoothed; unknown without impressions.")
        for rate, count in zip(_RATES, view.names[1:], strict=False)
    ]
    return Group(features, smoothed)


def seconds_since(*moments: tuple[str, str, Callable[[Reading], Any], int]) -> Group:
    """Each is a name, what happened, when it did, and the direction."""

    def seconds(r: Reading) -> Any:
        times = np.array([moment(r) for _, _, moment, _ in moments])
        return np.minimum(np.maximum((r.now - times) / SECOND, 0), LONGEST_SECONDS)

    return Group([Feature(name, f"Seconds since {what}.", way) for name, what, _, way in moments], seconds)


def seconds_between(*gaps: tuple[str, str, Callable[[Reading], Any], int]) -> Group:
    """Like `seconds_since`, for gaps that may be negative."""

    def seconds(r: Reading) -> Any:
        milliseconds = np.array([gap(r) for _, _, gap, _ in gaps])
        return np.minimum(np.maximum(milliseconds / SECOND, -LONGEST_SECONDS), LONGEST_SECONDS)

    return Group([Feature(name, f"Seconds from {what}.", way) for name, what, _, way in gaps], seconds)


def paces(*each: tuple[str, str, str, str, int, str], direction: int = 0) -> Group:
    """Each is a name, a description, the records and the field to read, the span, and the count that caps it."""
    spans = np.array([[span] for *_, span, _ in each], np.float64)

    def faded(r: Reading) -> Any:
        at = np.array([getattr(r, records)[field] for _, _, records, field, _, _ in each])
        # Undoing leaves a pace as it was, so the count caps it: liking over and over gains nothing.
        caps = np.array([getattr(r, records)[cap] for _, _, records, _, _, cap in each])
        return np.minimum(np.exp(np.minimum(np.maximum((at - r.now) / spans, -20), 20)), caps)

    return Group([Feature(name, what, direction) for name, what, *_ in each], faded)


def ratio(name: str, description: str, records: str, count: str, of: str, direction: int = 0) -> Group:
    read = attrgetter(records)
    return single(name, description, lambda r: (read(r)[count] + 0.5) / (np.maximum(read(r)[of], 0) + 1), direction)

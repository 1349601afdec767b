"""The cheap score: a weighted sum of signals that cost nothing to read. Each model version learns its own weights."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from candidates.active_posts import ActivePosts
from candidates.query import Query
from candidates.sets import indexes_in
from candidates.sources import Source
from candidates.trace import CheapScores
from feature_store.online import Affinity
from feed_storage.compiled import FLAG, FLOAT, FLOATS, INT, INTS, TABLE, compiled_for, inner
from feed_storage.records.entries import ACCOUNT, AUTHOR, FLAGS, ID, POST, REPLY, SOURCE_SHIFT, Entries
from feed_storage.records.ids import EPOCH, TIME_SHIFT, Ints

Floats = NDArray[np.float64]

# The signals, in the order of their columns, with the weights of a version that has learned none.
_SIGNALS = {
    # Three times, in units of the community's pace: the entry's age, and the time since the post's latest event and
    # since its conversation's. Each has its logarithm, and two signals that fall from 1 to a half in 1 and in 10 paces.
    "age": -0.3,
    "age_under_1": 1.0,
    "age_under_10": 1.0,
    "quiet": -0.2,
    "quiet_under_1": 0.0,
    "quiet_under_10": 1.0,
    "conversation_quiet": -0.2,
    "conversation_quiet_under_1": 0.0,
    "conversation_quiet_under_10": 1.0,
    # Logarithms of those in `active_posts.SIGNALS`.
    "trend": 0.3,
    "popularity": 0.3,
    "rate": 1.0,
    # That of the viewer's engagements with the account that brought the entry.
    "affinity": 0.5,
    # Each is 1 or 0.
    "is_active": 0.0,
    "is_reply": -0.3,
    "is_own": -1.0,
    "in_conversation": 1.5,
}
# A further signal for each of the feed's sources says whether it proposed the post.
_SOURCE = "source:"
DEFAULT_WEIGHTS = _SIGNALS | {
    _SOURCE + name: 1.0 for name in ("followed_tags", "engaged_by_followed", "co_engaged", "engaged_tags")
}

_FIRST_SOURCE = len(_SIGNALS)
# In paces. Below this, a post is as good as new.
_MOMENT = 0.05
_NO_AFFINITY = Affinity()


def signal_names(sources: Sequence[Source]) -> list[str]:
    return [*_SIGNALS, *(_SOURCE + source.name for source in sources)]


def direction_of(signal: str) -> int:
    """1 if its weight may not be negative, -1 if not positive, else 0.

    With these, older is never better, however far from the ages that the weights were learned on.
    """
    if signal in ("age", "quiet", "conversation_quiet"):
        return -1
    return int("_under_" in signal or signal in ("trend", "popularity", "rate", "affinity"))


def weights_for(sources: Sequence[Source], learned: Mapping[str, float]) -> Floats:
    """One for each of `signal_names`."""
    weights = learned or DEFAULT_WEIGHTS
    return np.array([weights.get(name, 0.0) for name in signal_names(sources)])


def cheap_scores(
    entries: Entries, proposed: Entries, weights: Floats, query: Query, active: ActivePosts, with_signals: bool = False
) -> CheapScores:
    """`proposed` has all that the sources proposed, each marked with its source."""
    affinity, known = query.affinity or _NO_AFFINITY, active.signals(entries.post)
    authors = affinity.authors
    signals, scores = _scores(
        *(entries.columns, proposed.columns, weights),
        *(known["root"], known["last_active"], known["conversation_active"]),
        *(known["trend"], known["popularity"], known["rate"]),
        *(authors["author"], authors["engagements"], affinity.conversations["conversation"]),
        *(query.viewer.number, query.now),
        float(active.pace),
        with_signals,
    )
    return CheapScores(entries, signals, scores)


@inner
def _of_time(elapsed: int, pace: float) -> tuple[float, float, float]:
    paces = max(elapsed, 0) / pace
    return np.log(paces + _MOMENT), 1 / (1 + paces), 10 / (10 + paces)


@compiled_for(TABLE, TABLE, FLOATS, INTS, INTS, INTS, FLOATS, FLOATS, FLOATS, INTS, FLOATS, INTS, INT, INT, FLOAT, FLAG)
def _scores(
    entries: Ints,
    proposed: Ints,
    weights: Floats,
    roots: Ints,
    last_active: Ints,
    conversation_active: Ints,
    trend: Floats,
    popularity: Floats,
    rate: Floats,
    authors: Ints,
    engagements: Floats,
    joined: Ints,
    viewer: int,
    now: int,
    pace: float,
    with_signals: bool,
) -> tuple[Floats, Floats]:
    # For the first proposal of each post: a bit for each source that proposed it, and the sum of their weights.
    proposers, of_sources = np.zeros(proposed.shape[1] + 1, np.int64), np.zeros(proposed.shape[1] + 1)
    for at, first in enumerate(indexes_in(proposed[POST], proposed[POST])):
        source = proposed[FLAGS, at] >> SOURCE_SHIFT
        if not proposers[first] >> source & 1:
            proposers[first] |= 1 << source
            of_sources[first] += weights[_FIRST_SOURCE + source]
    in_authors = indexes_in(entries[ACCOUNT], authors)
    in_joined, count = indexes_in(np.where(roots != 0, roots, entries[POST]), joined), entries.shape[1]
    signals, scores = np.zeros((count if with_signals else 0, len(weights))), np.empty(count)
    for at, first in enumerate(indexes_in(entries[POST], proposed[POST])):
        written = (entries[ID, at] >> TIME_SHIFT) + EPOCH
        age = quiet = _of_time(now - written, pace)
        if last_active[at] > written:
            quiet = _of_time(now - last_active[at], pace)
        conversation_quiet = quiet
        if conversation_active[at] > max(written, last_active[at]):
            conversation_quiet = _of_time(now - conversation_active[at], pace)
        affinity = engagements[in_authors[at]] if in_authors[at] >= 0 else 0.0
        others = (
            np.log(1 + trend[at]) if trend[at] else 0.0,
            np.log(1 + popularity[at]) if popularity[at] else 0.0,
            np.log(rate[at]) if rate[at] else 0.0,
            np.log(1 + affinity) if affinity > 0 else 0.0,
            1.0 * (roots[at] != 0),
            1.0 * (entries[FLAGS, at] & REPLY != 0),
            1.0 * (entries[AUTHOR, at] == viewer),
            1.0 * (in_joined[at] >= 0),
        )
        values, score = age + quiet + conversation_quiet + others, of_sources[first]
        for column in range(_FIRST_SOURCE):
            score += values[column] * weights[column]
        scores[at] = score
        for column in range(len(weights) if with_signals else 0):
            is_source = column >= _FIRST_SOURCE
            signals[at, column] = proposers[first] >> column - _FIRST_SOURCE & 1 if is_source else values[column]
    return signals, scores

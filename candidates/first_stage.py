"""The first stage: puts candidates in the order in which they earn the model's attention. It reads no post."""

import numpy as np
from numpy.typing import NDArray

from candidates.query import Query
from candidates.sets import is_first, is_in
from candidates.trace import Note, Stage, Trace
from feed_storage.compiled import FLOAT, FLOATS, INT, INTS, TABLE, compiled_for
from feed_storage.records.clock import HOUR
from feed_storage.records.entries import (
    FILLER,
    FLAGS,
    LISTED,
    MOST_SOURCES,
    ORDINARY,
    POST,
    RECOMMENDED,
    REQUESTED,
    SOURCE_SHIFT,
    Entries,
)
from feed_storage.records.ids import Ints, time_of

Floats = NDArray[np.float64]

# Recommendations fill a feed up to this many unseen posts.
_FILLED = 200
_NO_ROOM = Note(
    Stage.CHEAP_SCORE, "recommendation_share", "recommendations with a better cheap score took all the room"
)


@compiled_for(INTS, FLOATS)
def cheap_score(age: Ints, affinity: Floats) -> Floats:
    """`age` is in milliseconds; `affinity` is how often the viewer has engaged with each author."""
    scores = np.empty(len(age))
    for at in range(len(age)):
        scores[at] = (1 + np.log1p(affinity[at]) if affinity[at] else 1) / (max(age[at], 0) / HOUR + 2)
    return scores


def newest_followed(entries: Entries, count: int, trace: Trace | None) -> Entries:
    """Keeps the first `count` entries of followed accounts, which their source gives newest first."""
    kept = entries.where(_is_among_first(entries.flags, count))
    if trace:
        cause = f"it is not among the newest {count} followed entries, which are the candidates"
        trace.note_if_removed(entries, kept, Note(Stage.SOURCES, "candidates", cause))
    return kept


@compiled_for(INTS, INT)
def _is_among_first(flags: Ints, count: int) -> NDArray[np.bool_]:
    keep = np.ones(len(flags), np.bool_)
    for at in range(len(flags)):
        if not flags[at] & (RECOMMENDED | LISTED):
            keep[at], count = count > 0, count - 1
    return keep


def first_stage(entries: Entries, query: Query, trace: Trace | None, boosts: Floats | None = None) -> Entries:
    """One entry for each post: unseen before seen, by cheap score, with the recommendations' share of the ranked."""
    affinity = query.affinity.of(entries.account) if query.affinity else np.zeros(len(entries))
    scores, policy, seen = cheap_score(query.now - time_of(entries.id), affinity), query.policy, query.viewer.seen
    order = (-scores if boosts is None else -scores * boosts).argsort(kind="stable")
    if policy.recommendation_share < 1:
        chosen = entries[_shared_out(entries.columns, order, seen, policy.ranked, policy.recommendation_share)]
    else:
        chosen = entries[_in_turns(entries.columns, order, seen)]
    if trace and trace.post in entries.post and trace.post not in chosen.post:
        trace.removals.append(_NO_ROOM)
    return chosen


@compiled_for(TABLE, INTS, INTS, INT, FLOAT)
def _shared_out(columns: Ints, order: Ints, seen_posts: Ints, ranked: int, share: float) -> Ints:
    # A recommendation goes by the first source that proposed it, and a followed post by its best entry.
    is_first_proposal, is_seen = is_first(columns[POST]), is_in(columns[POST], seen_posts)
    kinds = columns[FLAGS][order] & RECOMMENDED
    followed = order[kinds == 0]
    followed = followed[is_first(columns[POST][followed])]
    unseen, seen = followed[~is_seen[followed]], followed[is_seen[followed]]
    kinds[~is_first_proposal[order]] = 0
    requested = order[kinds == REQUESTED]
    recommended = np.concatenate((requested, order[kinds == ORDINARY], order[kinds == FILLER]))
    their_share = int(len(unseen) * share / (1 - share))
    recommended = recommended[: max(their_share, _FILLED - len(unseen), len(requested))]
    theirs = int(ranked * share)
    ours = ranked - theirs
    return np.concatenate((unseen[:ours], recommended[:theirs], unseen[ours:], recommended[theirs:], seen))


@compiled_for(TABLE, INTS, INTS)
def _in_turns(columns: Ints, order: Ints, seen_posts: Ints) -> Ints:
    """With no quota, the sources take turns, since the cheap score can't tell a popular post from a merely new one."""
    is_first_proposal, is_seen = is_first(columns[POST]), is_in(columns[POST], seen_posts)
    order = order[is_first_proposal[order]]
    unseen = order[~is_seen[order]]
    turns, taken = np.empty(len(unseen), np.int64), np.zeros(MOST_SOURCES, np.int64)
    for at, flags in enumerate(columns[FLAGS][unseen]):
        taken[flags >> SOURCE_SHIFT] += flags & RECOMMENDED != REQUESTED
        turns[at] = taken[flags >> SOURCE_SHIFT] * len(unseen) + at
    return np.concatenate((unseen[np.argsort(turns)], order[is_seen[order]]))

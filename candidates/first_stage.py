"""The first stage: puts candidates in the order in which they earn the model's attention. It reads no post."""

import numpy as np
from numpy.typing import NDArray

from candidates.query import Query
from candidates.sets import is_first, is_in
from candidates.trace import Note, Stage, Trace
from feed_storage.compiled import FLOAT, FLOATS, INT, INTS, TABLE, compiled_for
from feed_storage.records.clock import HOUR
from feed_storage.records.entries import FILLER, FLAGS, ORDINARY, POST, RECOMMENDED, REQUESTED, Entries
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
    """Keeps the first `count` entries that aren't recommendations, which a source gives newest first."""
    kept = entries.where(_is_among_first(entries.flags, count))
    if trace:
        cause = f"it is not among the newest {count} followed entries, which are the candidates"
        trace.note_if_removed(entries, kept, Note(Stage.SOURCES, "candidates", cause))
    return kept


@compiled_for(INTS, INT)
def _is_among_first(flags: Ints, count: int) -> NDArray[np.bool_]:
    keep = np.ones(len(flags), np.bool_)
    for at in range(len(flags)):
        if not flags[at] & RECOMMENDED:
            keep[at], count = count > 0, count - 1
    return keep


def first_stage(entries: Entries, query: Query, trace: Trace | None) -> Entries:
    """One entry for each post: unseen before seen, by cheap score, with the recommendations' share of the ranked."""
    affinity = query.affinity.of(entries.account) if query.affinity else np.zeros(len(entries))
    order = (-cheap_score(query.now - time_of(entries.id), affinity)).argsort(kind="stable")
    policy = query.policy
    chosen = entries[_shared_out(entries.columns, order, query.viewer.seen, policy.ranked, policy.recommendation_share)]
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
    their_share = int(len(unseen) * share / (1 - share)) if share < 1 else len(recommended)
    recommended = recommended[: max(their_share, _FILLED - len(unseen), len(requested))]
    theirs = int(ranked * share)
    ours = ranked - theirs
    return np.concatenate((unseen[:ours], recommended[:theirs], unseen[ours:], recommended[theirs:], seen))

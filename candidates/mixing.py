"""Mixing: from the model's scores to the order that a session freezes."""

import numpy as np
from numpy.typing import NDArray

from candidates import show_less
from candidates.query import Query
from candidates.sets import indexes_in, is_in
from candidates.spreading import HELD_BY_RUN, HELD_BY_SHARE, LIFTED_BY_RUN, LIFTED_BY_SHARE, spread
from candidates.trace import Note, Stage, Trace
from feed_storage.compiled import FLOATS, INT, INTS, TABLE, compiled_for
from feed_storage.records.clock import MINUTE
from feed_storage.records.entries import AUTHOR, FLAGS, ID, LISTED, POST, Entries
from feed_storage.records.ids import Ints, id_at
from feed_storage.redis.sessions import Snapshot

Floats = NDArray[np.float64]

# The viewer's own latest unseen post leads their feed for this long, so that they see it arrive.
_OWN_POST_LEADS = 5 * MINUTE

_OWN_FIRST = Note(Stage.MIXING, "own_post", "the viewer's own latest post comes first for five minutes")
_AFTER_OWN = Note(Stage.MIXING, "own_post", "it comes after the viewer's own new post")
_SEEN = Note(Stage.MIXING, "seen_last", "the viewer has seen it, so it comes after all that is unseen")
_BEFORE_SEEN = Note(Stage.MIXING, "seen_last", "it comes before posts with higher scores that the viewer has seen")
_SHOWN_LESS = Note(Stage.MIXING, "show_less", "the viewer asked to see less of the account, so it moved down")
_BEFORE_SHOWN_LESS = Note(Stage.MIXING, "show_less", "it moved up past accounts that the viewer asked to see less of")
_SPREADING = {
    HELD_BY_SHARE: Note(Stage.MIXING, "recommendation_share", "it moved down, as recommendations have only a share"),
    LIFTED_BY_SHARE: Note(
        Stage.MIXING, "recommendation_share", "it moved up past recommendations that wait their turn"
    ),
    HELD_BY_RUN: Note(Stage.MIXING, "author_spread", "it moved down, to keep its author's posts apart"),
    LIFTED_BY_RUN: Note(Stage.MIXING, "author_spread", "it moved up, to keep another author's posts apart"),
}


def boosted(leads: Entries, scores: Floats, factors: Floats | None, trace: Trace | None) -> Floats:
    """A score may be below 0, so a factor divides such a one: above 1 always lifts a post."""
    if factors is None:
        return scores
    if trace:
        for factor in factors[(leads.post == trace.post) & (factors != 1)].tolist():
            trace.moves.append(Note(Stage.MIXING, "boost", f"the feed boosts its score by a factor of {factor:g}"))
    return np.where(scores < 0, scores / factors, scores * factors)


def mix(leads: Entries, scores: Floats, entries: Entries, query: Query, trace: Trace | None) -> Snapshot:
    """`leads` has one of the `entries` for each post, and the first leads have `scores`."""
    viewer, policy = query.viewer, query.policy
    by_score = np.arange(len(leads))
    by_score[: len(scores)] = (-scores).argsort(kind="stable")
    own_since = id_at(query.now - _OWN_POST_LEADS)
    order, unseen, has_own = _unseen_first(leads.columns, by_score, viewer.seen, viewer.number, own_since)
    traced = int(np.argmax(leads.post == trace.post)) if trace and trace.post in leads.post else -1
    if trace and traced >= 0:
        trace.moves += _moves_by_seen_and_own(traced, by_score.tolist(), order.tolist(), unseen, has_own)
    if len(viewer.graph.less):
        order[:unseen] = _shown_less_later(leads, order[:unseen], query, trace, traced)
    head = leads[order[:unseen]]
    spreading, moves = spread(
        head.author, head.is_unasked_for, policy.author_run, policy.recommendation_share, traced >= 0
    )
    if trace and traced in order[:unseen]:
        [moved] = moves[order[:unseen] == traced].tolist()
        trace.moves += [note for rule, note in _SPREADING.items() if moved & rule]
    order[:unseen] = order[spreading]
    columns, entry_scores, first_seen = _with_other_entries(leads.columns, order, unseen, scores, entries.columns)
    return Snapshot(Entries(columns), entry_scores, first_seen, columns.shape[1])


@compiled_for(TABLE, INTS, INTS, INT, INT)
def _unseen_first(leads: Ints, order: Ints, seen: Ints, viewer: int, own_since: int) -> tuple[Ints, int, bool]:
    """Returns the new order, how many are unseen, and whether the first is the viewer's own new post."""
    is_seen, own = is_in(leads[POST], seen), -1
    for at in range(len(order)):
        if leads[AUTHOR, at] == viewer and not is_seen[at] and leads[POST, at] > own_since:
            own, own_since = at, leads[POST, at]
    unseen = order[~is_seen[order]]
    return np.concatenate((unseen[unseen == own], unseen[unseen != own], order[is_seen[order]])), len(unseen), own >= 0


def _moves_by_seen_and_own(traced: int, before: list[int], after: list[int], unseen: int, has_own: bool) -> list[Note]:
    if traced in after[unseen:]:
        return [_SEEN]
    better = before[: before.index(traced)]
    notes = [_BEFORE_SEEN] if set(better) & set(after[unseen:]) else []
    if has_own and after[0] not in better:
        notes.append(_OWN_FIRST if after[0] == traced else _AFTER_OWN)
    return notes


def _shown_less_later(leads: Entries, order: Ints, query: Query, trace: Trace | None, traced: int) -> Ints:
    """At full strength an account's posts fall behind all the others."""
    graph = query.viewer.graph
    less = np.maximum(*(show_less.strength(graph, by[order], query.now) for by in (leads.author, leads.account)))
    later: Ints = order[np.argsort(np.arange(len(order)) + less * len(order), kind="stable")]
    if trace and traced in order and (moved := later.tolist().index(traced) - order.tolist().index(traced)):
        trace.moves.append(_SHOWN_LESS if moved > 0 else _BEFORE_SHOWN_LESS)
    return later


@compiled_for(TABLE, INTS, INT, FLOATS, TABLE)
def _with_other_entries(
    leads: Ints, order: Ints, unseen: int, scores: Floats, entries: Ints
) -> tuple[Ints, Floats, int]:
    """Puts a post's other entries behind its lead. They keep its place if the lead is undone, or hidden.

    The lead's own entry counts as another if a list brought it too, since that outlasts an unfollow.

    Returns the columns, the score of each entry as far as any has one, and the index of the first seen entry.
    """
    lead_of = indexes_in(entries[POST], leads[POST])
    # Each lead's other entries, as a linked list.
    first_other, next_other, count = np.full(len(order), -1), np.empty(len(lead_of), np.int64), len(order)
    for other in range(len(lead_of) - 1, -1, -1):
        lead = lead_of[other]
        if lead >= 0 and (
            entries[ID, other] != leads[ID, lead] or entries[FLAGS, other] & LISTED != leads[FLAGS, lead] & LISTED
        ):
            next_other[other], first_other[lead], count = first_other[lead], other, count + 1
    columns, entry_scores = np.empty((len(leads), count), np.int64), np.zeros(count)
    end = scored = first_seen = 0
    for rank, lead in enumerate(order):
        start, other = end, first_other[lead]
        for row in range(len(columns)):
            columns[row, end] = leads[row, lead]
        end += 1
        while other >= 0:
            for row in range(len(columns)):
                columns[row, end] = entries[row, other]
            end, other = end + 1, next_other[other]
        if lead < len(scores):
            entry_scores[start:end], scored = scores[lead], end
        if rank < unseen:
            first_seen = end
    return columns, entry_scores[:scored], first_seen

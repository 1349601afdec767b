"""Mixing: from the model's scores to the order that a session freezes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from candidates import show_less, spreading
from candidates.exploration import NO_DRAWS, Draws
from candidates.freshness import FRESH, OWN_NEW, OWN_OLD, SEEN, UNASKED_FOR, freshness_of, is_answered
from candidates.query import Query
from candidates.sets import contains, indexes_in
from candidates.trace import Note, Stage, Trace
from feed_storage.compiled import FLOATS, INT, INTS, MASK, TABLE, compiled_for
from feed_storage.records.entries import ACCOUNT, AUTHOR, FLAGS, ID, LISTED, POST, Entries
from feed_storage.records.ids import Ints, Mask
from feed_storage.records.ranking_rows import RankingRows
from feed_storage.redis.sessions import Snapshot

Floats = NDArray[np.float64]


class Scored(NamedTuple):
    """One entry for each post, called its lead. The model has scored the first of them, whose `rows` it read."""

    leads: Entries
    conversations: Ints
    rows: RankingRows
    scores: Floats
    draws: Draws = NO_DRAWS
    # The scores that set the order, if the cheap score counts too.
    blended: Floats | None = None

    def first(self, count: int) -> "Scored":
        blended = None if self.blended is None else self.blended[:count]
        return Scored(
            self.leads[:count], self.conversations[:count], self.rows[:count], self.scores[:count], self.draws, blended
        )


class Mixed(NamedTuple):
    snapshot: Snapshot
    # For each post that took a slot for exploration, the chance with which it was drawn.
    explored: dict[int, float]


class _Rule(NamedTuple):
    """What a trace says of a post that the rule moved down, and of one that it moved up."""

    name: str
    down: str
    up: str

    def note(self, is_down: bool) -> Note:
        return Note(Stage.MIXING, self.name, self.down if is_down else self.up)


_BLEND = _Rule(
    "first_stage_blend",
    "it moved down, as its cheap score says that viewers here seldom choose such a post",
    "it moved up, as its cheap score says that viewers here often choose such a post",
)
_SEEN = _Rule(
    "seen_last",
    "the viewer has seen it, so it comes after all that is unseen",
    "it comes before posts with higher scores that the viewer has seen",
)
_SERVED = _Rule(
    "refresh",
    "the viewer was served it a short while ago, so it moved down",
    "it moved up past posts that the viewer was served a short while ago",
)
_OWN_OLD = _Rule(
    "own_post",
    "the viewer wrote it and has no new answer to it, so it comes after the others' unseen posts",
    "it moved up past the viewer's own older posts",
)
_OWN_NEW = _Rule(
    "own_post", "it comes after the viewer's own new post", "the viewer's own latest post comes first while it is new"
)
_SHOWN_LESS = _Rule(
    "show_less",
    "the viewer asked to see less of the account, so it moved down",
    "it moved up past accounts that the viewer asked to see less of",
)
_SPREADING = {
    spreading.CONVERSATION_LIMIT: _Rule(
        "conversation_limit",
        "it moved down, as the page has enough of its conversation",
        "it moved up past posts of a conversation that the page has enough of",
    ),
    spreading.SHARE: _Rule(
        "recommendation_share",
        "it moved down, as recommendations have only a share while fresh followed posts are left",
        "it moved up past recommendations that wait their turn",
    ),
    spreading.STALE: _Rule(
        "fresh_hours",
        "it moved down, as only fresh posts have a claim to the share of followed posts",
        "it is fresh, so it moved up past older followed posts",
    ),
    spreading.AUTHOR_RUN: _Rule(
        "author_spread",
        "it moved down, to keep its author's posts apart",
        "it moved up, to keep another author's posts apart",
    ),
    spreading.AUTHOR_LIMIT: _Rule(
        "author_limit",
        "it moved down, as the page has enough from its author or reposter",
        "it moved up past posts of an account that the page has enough from",
    ),
}
_BEHIND_EXPLORED = Note(Stage.MIXING, "exploration", "a new post that was drawn by lot comes before it")
# Relative to the best one. It keeps the blend's factors above 0.
_LEAST_CHEAP_SCORE = -100


def boosted(leads: Entries, scores: Floats, factors: Floats | None, trace: Trace | None) -> Floats:
    """A score may be below 0, so a factor divides such a one: above 1 always lifts a post."""
    if factors is None:
        return scores
    if trace:
        for factor in factors[(leads.post == trace.post) & (factors != 1)].tolist():
            trace.moves.append(Note(Stage.MIXING, "boost", f"the feed boosts its score by a factor of {factor:g}"))
    return np.where(scores < 0, scores / factors, scores * factors)


def blended(scores: Floats, cheap: Floats, blend: float) -> Floats:
    """The cheap score is the logarithm of how likely the viewer is to choose the post, so it becomes a factor.

    A post whose score is below 0 does more harm than good, and is no better for being a likely choice.
    """
    factors = np.exp(blend * np.maximum(cheap - cheap.max(initial=-np.inf), _LEAST_CHEAP_SCORE))
    return np.where(scores > 0, scores * factors, scores)


def mix(scored: Scored, entries: Entries, query: Query, trace: Trace | None) -> Mixed:
    """`entries` are all those of the posts, with their leads among them."""
    leads, scores = scored.leads, scored.scores
    order, freshness = _Order(leads, scores, trace), freshness_of(leads, query)
    if scored.blended is not None:
        order.delay(np.concatenate([-scored.blended, np.full(len(leads) - len(scores), np.inf)]), _BLEND)
    seen = order.take_out_seen(freshness)
    explored = order.spread(scored, freshness, _demote(order, scored, freshness, query), query)
    columns, entry_scores, first_seen = _with_other_entries(
        leads.columns, np.concatenate([order.indexes, seen]), len(order.indexes), scores, entries.columns
    )
    return Mixed(Snapshot(Entries(columns), entry_scores, first_seen, columns.shape[1]), explored)


def _demote(order: "_Order", scored: Scored, freshness: Ints, query: Query) -> Mask:
    """Applies the rules that go by what the viewer has done. Returns which leads no other rule should bring back up."""
    leads, viewer, is_demoted = scored.leads, query.viewer, np.zeros(len(scored.leads), np.bool_)
    if len(query.served):
        delays, is_demoted = _served_delays(leads.post, query.served, len(scored.scores))
        order.delay(delays, _SERVED)
    if len(viewer.graph.less):
        # At full strength an account's posts fall behind all the others.
        less = np.maximum(*(show_less.strength(viewer.graph, by, query.now) for by in (leads.author, leads.account)))
        places = less * len(order.indexes)
        places[order.indexes] += np.arange(len(order.indexes))
        order.delay(places, _SHOWN_LESS)
        is_demoted |= less > 0
    if contains(leads.author, viewer.number):
        is_old = (freshness & OWN_OLD != 0) & ~is_answered(scored.conversations, scored.rows, query)
        order.delay(is_old, _OWN_OLD)
        if len(new := order.indexes[freshness[order.indexes] & OWN_NEW != 0]):
            order.delay(leads.post != leads.post[new].max(), _OWN_NEW)
        is_demoted |= is_old
    return is_demoted


@compiled_for(INTS, INTS, INT)
def _served_delays(posts: Ints, served: Ints, ranked: int) -> tuple[Ints, Mask]:
    """The page served longest ago comes back first, and all the ranked before the others. Also says which were served.

    The posts of one page tie, so that their scores decide among them.
    """
    since, page_numbers = indexes_in(posts, served[::-1]), np.cumsum(served == 0) + 1
    delays, is_served = np.empty(len(posts), np.int64), np.empty(len(posts), np.bool_)
    for at in range(len(posts)):
        is_served[at] = since[at] >= 0
        page_number = page_numbers[len(served) - 1 - since[at]] if is_served[at] else 0
        delays[at] = page_number + (at >= ranked) * (len(served) + 1)
    return delays, is_served


class _Order:
    """The indexes of the leads, which begin in the order of their scores. It tells the trace what moves its post."""

    def __init__(self, leads: Entries, scores: Floats, trace: Trace | None) -> None:
        self._leads, self.indexes = leads, np.arange(len(leads))
        self.indexes[: len(scores)] = (-scores).argsort(kind="stable")
        self._traced = int(np.argmax(leads.post == trace.post)) if trace and trace.post in leads.post else -1
        self._moves = trace.moves if trace else []

    def take_out_seen(self, freshness: Ints) -> Ints:
        is_seen: Mask = freshness[self.indexes] & SEEN != 0
        before = self._position()
        seen, self.indexes = self.indexes[is_seen], self.indexes[~is_seen]
        if self._position() != before:
            self._moves.append(_SEEN.note(is_down=self._position() < 0))
        return seen

    def delay(self, delays: Ints | Floats | Mask, rule: _Rule) -> None:
        """Sorts by each lead's delay. Equal ones keep their order."""
        before, self.indexes = self._position(), self.indexes[delays[self.indexes].argsort(kind="stable")]
        if self._position() != before:
            self._moves.append(rule.note(is_down=self._position() > before))

    def spread(self, scored: Scored, freshness: Ints, is_demoted: Mask, query: Query) -> dict[int, float]:
        """Returns `Mixed.explored`."""
        leads, draws, before = self._leads, scored.draws, self._position()
        table, drawn = _for_spreading(
            leads.columns, scored.conversations, freshness, is_demoted, self.indexes, draws.posts
        )
        posts = leads.post[self.indexes]
        result = spreading.spread(table, query.policy, drawn, draws.phase, before >= 0)
        self.indexes = self.indexes[result.order]
        chances = dict(zip(draws.posts.tolist(), draws.chances.tolist(), strict=True))
        explored = {post: chances[post] for post in posts[result.explored].tolist()}
        if before >= 0:
            self._note_spreading(result, before, explored.get(int(posts[before])))
        return explored

    def _note_spreading(self, result: spreading.Spread, traced: int, chance: float | None) -> None:
        if chance:
            cause = f"it is new, and was drawn for a slot for exploration with a chance of {chance:.2g}"
            self._moves.append(Note(Stage.MIXING, "exploration", cause))
            return
        for breach, rule in _SPREADING.items():
            self._moves += [rule.note(is_down=True)] * bool(result.held[traced] & breach)
            self._moves += [rule.note(is_down=False)] * bool(result.lifted[traced] & breach)
        if np.isin(result.explored[result.explored > traced], result.order[: self._position()]).any():
            self._moves.append(_BEHIND_EXPLORED)

    def _position(self) -> int:
        """Of the traced post, or -1."""
        return (
            int(np.argmax(self.indexes == self._traced)) if self._traced >= 0 and self._traced in self.indexes else -1
        )


@compiled_for(TABLE, INTS, INTS, MASK, INTS, INTS)
def _for_spreading(
    leads: Ints, conversations: Ints, freshness: Ints, is_demoted: Mask, order: Ints, drawn: Ints
) -> tuple[Ints, Ints]:
    """The table that `spreading.spread` takes, and the places in it of the drawn posts that are not demoted."""
    table = np.empty((4, len(order)), np.int64)
    for place, at in enumerate(order):
        table[spreading.AUTHOR, place], table[spreading.ACCOUNT, place] = leads[AUTHOR, at], leads[ACCOUNT, at]
        table[spreading.CONVERSATION, place] = conversations[at]
        kind = spreading.DEMOTED if is_demoted[at] else spreading.FRESH * (freshness[at] & FRESH != 0)
        table[spreading.KIND, place] = kind | spreading.RECOMMENDED * (freshness[at] & UNASKED_FOR != 0)
    places, count = indexes_in(drawn, leads[POST][order]), 0
    for place in places:
        if place >= 0 and table[spreading.KIND, place] == spreading.RECOMMENDED:
            places[count], count = place, count + 1
    return table, places[:count]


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

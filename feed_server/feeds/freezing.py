"""From scores to a session's final order."""

import numpy as np
from numpy.typing import NDArray

from candidates import show_less
from candidates.mixing import mix
from candidates.sets import is_in, places_in
from feed_server.feeds.context import FeedContext
from feed_storage.compiled import FLOATS, INT, INTS, TABLE, compiled_for
from feed_storage.records.clock import MINUTE
from feed_storage.records.entries import Entries
from feed_storage.records.ids import Ints, id_at
from feed_storage.redis.sessions import Snapshot

Floats = NDArray[np.float64]

# The viewer's own latest unseen post leads their feed for this long, so that they see it arrive.
_OWN_POST_LEADS = 5 * MINUTE


def freeze(leads: Entries, scores: Floats, followed: Entries, visit: FeedContext) -> Snapshot:
    """`leads` has one entry for each post, and the first of them have `scores`."""
    is_seen = is_in(leads.post, visit.viewer.seen)
    key = np.full(len(leads), np.inf)
    key[: len(scores)] = -scores
    own = (leads.author == visit.viewer.number).nonzero()[0]
    if len(own) and len(own := own[~is_seen[own] & (leads.post[own] > id_at(visit.now - _OWN_POST_LEADS))]):
        key[own[leads.post[own].argmax()]] = -np.inf
    order = np.lexsort((key, is_seen))
    unseen = order[: len(order) - np.count_nonzero(is_seen)]
    policy, graph = visit.policy, visit.viewer.graph
    if len(graph.less):
        # At full strength an author's posts fall behind all the others.
        less = np.maximum(*(show_less.strength(graph, by[unseen], visit.now) for by in (leads.author, leads.account)))
        unseen[:] = unseen[np.argsort(np.arange(len(unseen)) + less * len(unseen), kind="stable")]
    unseen[:] = unseen[
        mix(leads.author[unseen], leads.reason[unseen] != 0, policy.author_run, policy.recommendation_share)
    ]
    columns, by_place, first_seen = _laid_out(leads.columns, order, len(unseen), scores, followed.columns)
    return Snapshot(Entries(columns), by_place, first_seen)


@compiled_for(TABLE, INTS, INT, FLOATS, TABLE)
def _laid_out(leads: Ints, order: Ints, unseen: int, scores: Floats, followed: Ints) -> tuple[Ints, Floats, int]:
    """A post's other entries lie behind its lead, and keep its place if the lead's reason goes."""
    lead_of = places_in(followed[2], leads[2])
    # Each lead's other entries, as a chain.
    first, following, count = np.full(len(order), -1), np.empty(len(lead_of), np.int64), len(order)
    for other in range(len(lead_of) - 1, -1, -1):
        lead = lead_of[other]
        if lead >= 0 and followed[0, other] != leads[0, lead]:
            following[other], first[lead], count = first[lead], other, count + 1
    columns, by_place = np.empty((len(leads), count), np.int64), np.zeros(count)
    end = scored = first_seen = 0
    for rank, lead in enumerate(order):
        start, source, at, other = end, leads, lead, first[lead]
        while at >= 0:
            for row in range(len(columns)):
                columns[row, end] = source[row, at]
            end, source, at = end + 1, followed, other
            other = following[at] if at >= 0 else -1
        if lead < len(scores):
            by_place[start:end], scored = scores[lead], end
        if rank < unseen:
            first_seen = end
    return columns, by_place[:scored], first_seen

"""From scores to a session's final order."""

import numpy as np
from numpy.typing import NDArray

from candidates import show_less
from candidates.mixing import mix
from candidates.sets import is_in, places_in
from feed_server.reading.visit import Visit
from feed_storage.records.clock import MINUTE
from feed_storage.records.entries import Entries
from feed_storage.records.ids import id_at
from feed_storage.sessions import Snapshot

# The viewer's own latest unseen post leads their feed for this long, so that they see it arrive.
_OWN_POST_LEADS = 5 * MINUTE


def freeze(leads: Entries, scores: NDArray[np.float64], followed: Entries, visit: Visit) -> Snapshot:
    """`leads` has one entry for each post, and the first of them have `scores`."""
    is_seen = is_in(leads.post, visit.viewer.seen)
    key = np.full(len(leads), np.inf)
    key[: len(scores)] = -scores
    is_new = ~is_seen & (leads.post > id_at(visit.now - _OWN_POST_LEADS))
    own = np.flatnonzero(is_new & (leads.author == visit.viewer.number))
    if len(own):
        key[own[leads.post[own].argmax()]] = -np.inf
    order = np.lexsort((key, is_seen))
    unseen = order[: len(order) - is_seen.sum()]
    policy, graph = visit.policy, visit.viewer.graph
    if len(graph.less):
        # At full strength an author's posts fall behind all the others.
        less = np.maximum(*(show_less.strength(graph, by[unseen], visit.now) for by in (leads.author, leads.account)))
        unseen[:] = unseen[np.argsort(np.arange(len(unseen)) + less * len(unseen), kind="stable")]
    unseen[:] = unseen[
        mix(leads.author[unseen], leads.reason[unseen] != 0, policy.author_run, policy.recommendation_share)
    ]
    leads = leads[order]
    by_place = np.concatenate([scores, np.zeros(len(order) - len(scores))])[order]

    # A post's other entries lie behind its lead, and keep its place if the lead's reason goes.
    lead = places_in(followed.post, leads.post)
    is_other = (lead >= 0) & ~is_in(followed.id, leads.id)
    others, places = followed.where(is_other), np.concatenate([np.arange(len(leads)), lead[is_other]])
    together = places.argsort(kind="stable")
    places = places[together]
    scored = by_place[places]
    last_scored = int(scored.nonzero()[0].max(initial=-1))
    return Snapshot(
        Entries.join([leads, others])[together], scored[: last_scored + 1], int(places.searchsorted(len(unseen)))
    )

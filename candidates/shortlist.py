"""From gathered entries to one candidate for each post, in the order in which they earn the model's attention."""

from dataclasses import dataclass

import numpy as np

from candidates import show_less
from candidates.cheap_score import cheap_score
from candidates.filters import Filters, objection
from candidates.known_posts import KnownPosts
from candidates.sets import highest, is_first, is_in
from candidates.viewer import Viewer
from feature_store.online import Affinity
from feed_storage.records.clock import DAY
from feed_storage.records.entries import Entries, Reason
from feed_storage.records.ids import id_at, time_of

# Recommendations fill a feed up to this many unseen posts.
_FILLED = 200
# Counted from the newest recommendation, so that a quiet community still has some.
_RECENT = 14 * DAY


@dataclass(frozen=True, slots=True)
class Shortlist:
    # One entry for each post. The first `ranked` go to the model, and are known to be visible.
    entries: Entries
    ranked: int


def recommendable(entries: Entries, viewer: Viewer, followed: Entries, now: int) -> Entries:
    """Recent, unseen, and not in the feed already. Of the entries for one post, the first stays."""
    if not len(entries):
        return entries
    is_old = entries.id < id_at(time_of(highest(entries.id)) - _RECENT)
    is_followed = is_in(entries.author, viewer.graph.following) | (entries.author == viewer.number)
    is_out = is_in(entries.post, viewer.seen) | is_in(entries.post, followed.post) | ~is_first(entries.post)
    if len(viewer.graph.less):
        is_out |= show_less.strength(viewer.graph, entries.author, now) > 0
    return entries.where(~(is_out | (entries.reason != Reason.CALLER) & (is_old | is_followed)))


def by_priority(
    followed: Entries, recommended: Entries, viewer: Viewer, affinity: Affinity, now: int, ranked: int, share: float
) -> Entries:
    """Unseen before seen, by cheap score, with the recommendations' share among the first `ranked`."""
    entries = Entries.join([followed, recommended])
    score = cheap_score(now - time_of(entries.id), affinity.of(entries.account))
    order = np.argsort(-score[: len(followed)], kind="stable")
    is_seen = is_in(followed.post[order], viewer.seen)
    unseen, seen = order[~is_seen], order[is_seen]
    tier = (recommended.reason != Reason.CALLER) * 1 + (recommended.reason == Reason.NEWEST)
    their_share = int(len(unseen) * share / (1 - share)) if share < 1 else len(recommended)
    wanted = max(their_share, _FILLED - len(unseen), int((tier == 0).sum()))
    others = len(followed) + np.lexsort((-score[len(followed) :], tier))[:wanted]
    theirs = int(ranked * share)
    ours = ranked - theirs
    return entries[np.concatenate([unseen[:ours], others[:theirs], unseen[ours:], others[theirs:], seen])]


async def shortlist(entries: Entries, known: KnownPosts, filters: Filters, ranked: int) -> Shortlist:
    """Reads posts from the top until `ranked` can be shown, so that the model's places go to visible posts."""
    chosen: dict[int, int] = {}
    checked = 0
    while len(chosen) < ranked and checked < len(entries):
        batch = entries[checked : checked + max(ranked - len(chosen) + 8, checked // 2)]
        ids, posts = batch.id.tolist(), batch.post.tolist()
        await known.load(ids + posts, accounts=batch.accounts)
        for entry, post, reason in zip(ids, posts, batch.reason.tolist(), strict=True):
            if post not in chosen and not objection(known, filters, entry, post, reason):
                chosen[post] = checked
            checked += 1
            if len(chosen) == ranked:
                break
    kept = entries[np.concatenate([np.fromiter(chosen.values(), np.int64), np.arange(checked, len(entries))])]
    return Shortlist(kept.where(is_first(kept.post)), len(chosen))

"""From gathered entries to one candidate for each post, in the order in which they earn the model's attention."""

from dataclasses import dataclass

import numpy as np

from candidates import show_less
from candidates.cheap_score import cheap_score
from candidates.filters import Filters, objection
from candidates.hydration import PostHydrator
from candidates.sets import highest, is_first, is_in
from candidates.viewer import Viewer
from feature_store.online import Affinity
from feed_storage.compiled import FLOAT, INT, INTS, MASK, TABLE, compiled_for
from feed_storage.records.clock import DAY
from feed_storage.records.entries import REASON_SHIFT, Entries, Reason
from feed_storage.records.ids import Ints, Mask, id_at, time_of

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
    oldest, graph = id_at(time_of(highest(entries.id)) - _RECENT), viewer.graph
    keep = _recommendable(entries.columns, viewer.number, graph.following, viewer.seen, followed.post, oldest)
    if len(graph.less):
        keep &= show_less.strength(graph, entries.author, now) == 0
    return entries.where(keep)


@compiled_for(TABLE, INT, INTS, INTS, INTS, INT)
def _recommendable(columns: Ints, viewer: int, following: Ints, seen: Ints, in_feed: Ints, oldest: int) -> Mask:
    ids, posts, authors, flags = columns[0], columns[2], columns[3], columns[4]
    keep, is_seen, is_there = is_first(posts), is_in(posts, seen), is_in(posts, in_feed)
    is_followed = is_in(authors, following)
    for at in range(len(keep)):
        is_news = ids[at] >= oldest and not (is_followed[at] or authors[at] == viewer)
        keep[at] &= not (is_seen[at] or is_there[at]) and (is_news or flags[at] >> REASON_SHIFT == Reason.CALLER.value)
    return keep


def by_priority(
    followed: Entries, recommended: Entries, viewer: Viewer, affinity: Affinity, now: int, ranked: int, share: float
) -> Entries:
    """Unseen before seen, by cheap score, with the recommendations' share among the first `ranked`."""
    entries = Entries.join([followed, recommended])
    score = cheap_score(now - time_of(entries.id), affinity.of(entries.account))
    order = (-score).argsort(kind="stable")
    return entries[_shared_out(order, entries.flags, is_in(entries.post, viewer.seen), ranked, share)]


@compiled_for(INTS, INTS, MASK, INT, FLOAT)
def _shared_out(order: Ints, flags: Ints, is_seen: Mask, ranked: int, share: float) -> Ints:
    # Each line keeps the order. Recommendations are the caller's, then those with a reason, then the merely new.
    lines, sizes = np.empty((5, len(order)), np.int64), np.zeros(5, np.int64)
    for place in order:
        reason = flags[place] >> REASON_SHIFT
        line = 2 + (reason != Reason.CALLER.value) + (reason == Reason.NEWEST.value) if reason else int(is_seen[place])
        lines[line, sizes[line]] = place
        sizes[line] += 1
    unseen, seen = lines[0, : sizes[0]], lines[1, : sizes[1]]
    others = np.concatenate((lines[2, : sizes[2]], lines[3, : sizes[3]], lines[4, : sizes[4]]))
    their_share = int(len(unseen) * share / (1 - share)) if share < 1 else len(others)
    others = others[: max(their_share, _FILLED - len(unseen), sizes[2])]
    theirs = int(ranked * share)
    ours = ranked - theirs
    return np.concatenate((unseen[:ours], others[:theirs], unseen[ours:], others[theirs:], seen))


async def shortlist(entries: Entries, known: PostHydrator, filters: Filters, ranked: int) -> Shortlist:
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

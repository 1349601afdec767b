"""What keeps an entry out of a feed, beyond visibility. Both checks run when a session begins and on every page."""

import numpy as np
from msgspec import Struct

from candidates.hydration import PostHydrator
from candidates.viewer import Viewer
from candidates.visibility import Denial
from feed_storage.compiled import INT, INTS, TABLE, compiled_for, find
from feed_storage.records.entries import FOR_POLLS, POINTER, REASON_SHIFT, REPLY, REPOST, Entries
from feed_storage.records.ids import Ints, Mask, among


class Filters(Struct, frozen=True):
    exclude_replies: bool = False
    exclude_reposts: bool = False
    exclude_recommendations: bool = False


def admitted(entries: Entries, viewer: Viewer, filters: Filters, began: int, is_poll: bool = False) -> Mask:
    """What can be told without reading a post. A follow that is newer than the ID `began` doesn't count."""
    graph, recommends = viewer.graph, not viewer.profile.no_recommendations
    excluded = REPLY * filters.exclude_replies | REPOST * filters.exclude_reposts | FOR_POLLS * (not is_poll)
    ties = graph.following, graph.since, graph.unfollowed, graph.barred
    return _admitted(entries.columns, *ties, viewer.number, began, recommends, excluded)


@compiled_for(TABLE, INTS, INTS, INTS, INTS, INT, INT, INT, INT)
def _admitted(
    columns: Ints,
    following: Ints,
    since: Ints,
    unfollowed: Ints,
    barred: Ints,
    viewer: int,
    began: int,
    recommends: int,
    excluded: int,
) -> Mask:
    keep = np.empty(columns.shape[1], np.bool_)
    for at in range(len(keep)):
        account, author, flags = columns[1, at], columns[3, at], columns[4, at]
        follow = find(following, account)
        is_followed = account == viewer or (follow >= 0 and since[follow] <= began)
        is_recommended = recommends != 0 and flags >> REASON_SHIFT != 0 and find(unfollowed, author) < 0
        is_barred = find(barred, account) >= 0 or find(barred, author) >= 0
        keep[at] = (is_followed or is_recommended) and not (is_barred or flags & excluded != 0)
    return keep


def polled_already(entries: Entries, viewer: Viewer, since_id: int) -> Mask:
    """The pointers of pages and groups to posts that an earlier poll brought from their authors."""
    graph = viewer.graph
    is_pointer = (entries.flags & POINTER != 0) & (entries.account != entries.author)
    was_followed = among(entries.author, graph.following[graph.since <= since_id]) | (entries.author == viewer.number)
    polled: Mask = is_pointer & was_followed & (entries.post <= since_id)
    return polled


def is_needless_announcement(known: PostHydrator, filters: Filters, entry: int, since_id: int) -> bool:
    """Whether it is a pointer for polls whose own entry is in this poll anyway, or is a repost that it excludes."""
    announced = known.posts[entry].announces
    return bool(announced) and (
        announced > since_id or (filters.exclude_reposts and known.posts[announced].reposts != 0)
    )


def objection(known: PostHydrator, filters: Filters, entry: int, post_id: int, reason: int) -> str | None:
    """Why an admitted entry can't be shown, if it can't. `known` must have loaded the entry."""
    if visibility_denial := known.visibility_denial(entry):
        return visibility_denial
    post = known.posts[post_id]
    if post_id in known.hidden:
        return "the viewer hid it"
    if post.media and post.is_pending:
        return Denial.PENDING
    if reason and not known.is_public(post):
        return "only public posts are recommended"
    if filters.exclude_replies and post.ancestors:
        return "the request excludes replies"
    return None

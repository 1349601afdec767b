"""Filters that keep a poll from bringing a post by a pointer that it has no need of."""

from candidates.filters import Candidate, EntryFilter, PostFilter
from candidates.hydration import PostHydrator
from candidates.query import Query
from feed_storage.records.entries import POINTER, Entries
from feed_storage.records.ids import Mask, among


def _is_poll(query: Query) -> bool:
    return query.since_id > 0


def _not_polled_already(entries: Entries, query: Query) -> Mask:
    viewer, graph = query.viewer, query.viewer.graph
    is_from_place = (entries.flags & POINTER != 0) & (entries.account != entries.author)
    followed_then = graph.following[graph.since <= query.since_id]
    was_followed = among(entries.author, followed_then) | (entries.author == viewer.number)
    keep: Mask = ~(is_from_place & was_followed & (entries.post <= query.since_id))
    return keep


def _is_needed(candidate: Candidate, posts: PostHydrator, query: Query) -> bool:
    if not (announced := posts.posts[candidate.entry].announces):
        return True
    return announced <= query.since_id and not (query.exclusions.reposts and posts.posts[announced].reposts)


polled_already = EntryFilter(
    "polled_already", "an earlier poll brought it from its author", _not_polled_already, applies=_is_poll
)
needless_announcement = PostFilter(
    "needless_announcement",
    "the entry that it announces is in this poll anyway, or is a repost that the request excludes",
    _is_needed,
    applies=_is_poll,
)

"""Filters for what is not worth recommending. A post that the request itself proposes may be followed."""

from candidates import show_less
from candidates.filters import Candidate, EntryFilter, PostFilter
from candidates.hydration import PostHydrator
from candidates.query import Query
from candidates.sets import indexes_in_sorted, is_in
from feed_storage.compiled import INT, INTS, TABLE, compiled_for
from feed_storage.records.entries import AUTHOR, FLAGS, FROM_EVERYONE, ID, LISTED, POST, RECOMMENDED, REQUESTED, Entries
from feed_storage.records.ids import Ints, Mask


@compiled_for(TABLE, INTS)
def _is_unseen(columns: Ints, seen: Ints) -> Mask:
    keep: Mask = (columns[FLAGS] & RECOMMENDED == 0) | ~is_in(columns[POST], seen)
    return keep


@compiled_for(TABLE, INTS, INT)
def _is_not_followed(columns: Ints, following: Ints, viewer: int) -> Mask:
    """A post that a followed account has only reposted stays, since the viewer may not be allowed to see the repost."""
    kinds = columns[FLAGS] & RECOMMENDED
    keep: Mask = (kinds == 0) | ~is_in(columns[POST], columns[POST][(kinds == 0) & (columns[ID] == columns[POST])])
    for at, follow in enumerate(indexes_in_sorted(columns[AUTHOR], following)):
        if keep[at] and kinds[at] > REQUESTED:
            keep[at] = columns[AUTHOR, at] != viewer and follow < 0
    return keep


def _not_shown_less(entries: Entries, query: Query) -> Mask:
    return ~(entries.is_recommended & (show_less.strength(query.viewer.graph, entries.author, query.now) > 0))


def _is_public_if_unasked_for(candidate: Candidate, posts: PostHydrator, _: Query) -> bool:
    is_unasked_for = candidate.flags & RECOMMENDED or candidate.flags & LISTED == FROM_EVERYONE
    return not is_unasked_for or posts.is_public(candidate.post.id)


def _at_start(query: Query) -> bool:
    return query.is_starting


already_followed = EntryFilter(
    "already_followed",
    "it is the viewer's own or a followed account's, so it is not recommended",
    lambda entries, query: _is_not_followed(entries.columns, query.viewer.graph.following, query.viewer.number),
    applies=_at_start,
)
seen = EntryFilter(
    "seen",
    "the viewer has seen it, so it is not recommended",
    lambda entries, query: _is_unseen(entries.columns, query.viewer.seen),
    applies=_at_start,
)
shown_less = EntryFilter(
    "shown_less",
    "the viewer asked to see less of its author, so it is not recommended",
    _not_shown_less,
    applies=lambda query: query.is_starting and len(query.viewer.graph.less) > 0,
)
not_public = PostFilter("not_public", "only public posts are recommended", _is_public_if_unasked_for)

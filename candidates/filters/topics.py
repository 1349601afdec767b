"""Filters that go by what a post is about. They read the post itself, so they hold from the moment of an edit."""

from collections.abc import Callable, Collection, Sequence

from candidates.conditions import Conditions, meets
from candidates.filters import Candidate, Filter, PostFilter
from candidates.hydration import PostHydrator
from candidates.query import Query
from candidates.trace import Note, Stage
from feed_storage.records.entries import BY_TAG, LISTED, PINNED

_UNTAGGED = "untagged"
FAILS_CONDITIONS = Note(Stage.FILTERS, "conditions", "it does not meet the feed's conditions")


def fails(conditions: Conditions) -> PostFilter:
    """A pinned post needn't meet them."""
    return PostFilter(
        FAILS_CONDITIONS.rule,
        FAILS_CONDITIONS.cause,
        lambda each, *_: each.flags & LISTED == PINNED or meets(each.post, conditions),
    )


def untagged(tags_of: Callable[[Query], Collection[str]]) -> PostFilter:
    def keeps(candidate: Candidate, _: PostHydrator, query: Query) -> bool:
        return candidate.flags & LISTED != BY_TAG or not set(candidate.post.tags).isdisjoint(tags_of(query))

    cause = "it has lost the tag that brought it, or the viewer has unfollowed that tag"
    return PostFilter(_UNTAGGED, cause, keeps)


def for_other_tags(filters: Sequence[Filter], tags_of: Callable[[Query], Collection[str]]) -> list[Filter]:
    """Another feed's filters, with `untagged` going by these tags instead."""
    return [*(each for each in filters if each.name != _UNTAGGED), untagged(tags_of)]

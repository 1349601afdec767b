"""Filters that go by whom the viewer follows, has unfollowed, blocks or mutes."""

import numpy as np

from candidates.filters import EntryFilter
from candidates.query import Query
from candidates.sets import indexes_in_sorted
from feed_storage.compiled import INT, INTS, TABLE, compiled_for
from feed_storage.records.entries import ACCOUNT, FLAGS, LISTED, RECOMMENDED, Entries
from feed_storage.records.ids import Ints, Mask, among


def _from_followed(entries: Entries, query: Query) -> Mask:
    graph = query.viewer.graph
    return _is_followed_if_need_be(entries.columns, graph.following, graph.since, query.viewer.number, query.began)


@compiled_for(TABLE, INTS, INTS, INT, INT)
def _is_followed_if_need_be(columns: Ints, following: Ints, since: Ints, viewer: int, began: int) -> Mask:
    """A recommended or listed entry needs no follow. A follow that is newer than the session doesn't count in it."""
    keep = np.ones(columns.shape[1], np.bool_)
    for at, follow in enumerate(indexes_in_sorted(columns[ACCOUNT], following)):
        if not columns[FLAGS, at] & (RECOMMENDED | LISTED) and columns[ACCOUNT, at] != viewer:
            keep[at] = follow >= 0 and since[follow] <= began
    return keep


def _not_barred(entries: Entries, query: Query) -> Mask:
    barred = query.viewer.graph.barred
    return ~(among(entries.account, barred) | among(entries.author, barred))


def _not_unfollowed(entries: Entries, query: Query) -> Mask:
    return ~(entries.is_recommended & among(entries.author, query.viewer.graph.unfollowed))


not_followed = EntryFilter("not_followed", "the viewer no longer follows the account that brought it", _from_followed)
barred = EntryFilter(
    "barred",
    "the viewer has muted or blocked the account that brought it, or is blocked by it",
    _not_barred,
    applies=lambda query: bool(query.viewer.barred),
)
unfollowed = EntryFilter(
    "unfollowed",
    "the viewer has unfollowed its author, so it is not recommended",
    _not_unfollowed,
    applies=lambda query: len(query.viewer.graph.unfollowed) > 0,
)

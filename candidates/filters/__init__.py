"""What keeps a post out of a feed, beyond visibility. A feed lists its filters, and each is a file here.

An `EntryFilter` decides from columns, and reads nothing. It runs on all candidates when a session begins, and again on
the entries of each page. A `PostFilter` needs the post itself, so it runs only on those that are about to be served.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from msgspec import Struct

from candidates.hydration import PostHydrator
from candidates.query import Query
from candidates.trace import Note, Stage, Trace
from feed_storage.records.entries import Entries
from feed_storage.records.ids import Mask
from feed_storage.records.posts import Post


class Candidate(Struct, frozen=True, gc=False):
    """One entry, with the post that it shows."""

    entry: int
    # Who brought it: its author, a reposter, or a page or group.
    account: int
    post: Post
    flags: int


def _always(query: Query) -> bool:
    return True


@dataclass(frozen=True, slots=True)
class EntryFilter:
    name: str
    # What a trace says of a post that it removed.
    cause: str
    keeps: Callable[[Entries, Query], Mask]
    # Saves its cost where it can remove nothing.
    applies: Callable[[Query], bool] = _always


@dataclass(frozen=True, slots=True)
class PostFilter:
    name: str
    cause: str
    keeps: Callable[[Candidate, PostHydrator, Query], bool]
    applies: Callable[[Query], bool] = _always


Filter = EntryFilter | PostFilter


def removed_by(removing: Filter) -> Note:
    return Note(Stage.FILTERS, removing.name, removing.cause)


def filter_entries(filters: Sequence[EntryFilter], entries: Entries, query: Query, trace: Trace | None) -> Entries:
    for each in filters:
        if each.applies(query):
            before, entries = entries, entries.where(each.keeps(entries, query))
            if trace:
                trace.note_if_removed(before, entries, removed_by(each))
    return entries

"""Outbox rows: all that Redis must still be told about a write to the store."""

from collections.abc import Sequence

from msgspec import Struct

from feed_storage.records.media import Media


class Stale(Struct, frozen=True, omit_defaults=True):
    """The cached values that a write outdates, by post or by account."""

    posts: Sequence[int] = ()
    counts: Sequence[int] = ()
    graphs: Sequence[int] = ()
    timelines: Sequence[int] = ()
    reactions: Sequence[int] = ()
    seen: Sequence[int] = ()
    profiles: Sequence[int] = ()


class Change(Struct, frozen=True, omit_defaults=True):
    id: int
    stale: Stale
    # A packed entry to append to the feeds of this author's followers.
    author: int = 0
    entry: bytes = b""
    # A post that may need more entries, or whose media must be looked at; if it is deleted, the uploads that it had.
    follow_up: int = 0
    uploads: tuple[Media, ...] = ()


class DeadLetter(Struct, frozen=True):
    """A delivery that kept failing. Its author is pulled until a retry succeeds."""

    id: int
    author: int
    cause: str

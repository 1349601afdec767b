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
    # Accounts with a reply that other people than before may see.
    engaged: Sequence[int] = ()


class Change(Struct, frozen=True, omit_defaults=True):
    id: int
    stale: Stale
    # A packed entry to append to the feeds of this author's followers.
    author: int = 0
    entry: bytes = b""
    # A post that may need more entries, or whose media must be looked at, and the uploads that it may have lost.
    follow_up: int = 0
    uploads: tuple[Media, ...] = ()
    # The post's entries stand at its own time, in the past, and polls need to be told of them.
    is_backdated: bool = False
    # The page or group that a backdated post is new in, or 0.
    enters_place: int = 0


class DeadLetter(Struct, frozen=True):
    """A delivery that kept failing. Its author is pulled until a retry succeeds."""

    id: int
    author: int
    cause: str

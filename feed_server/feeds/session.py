"""A paging session: what its cursor carries, and what a request knows of it."""

from msgspec import Struct

from feed_server.experiments.assignment import Assignment
from feed_server.feeds.shown_posts import NOTHING_SHOWN, Notes, ShownPosts
from feed_storage.redis.sessions import NO_SNAPSHOT, Snapshot


class Cursor(Struct, frozen=True, array_like=True):
    """Where a session stands."""

    owner: int
    session: int
    # The session holds nothing that is newer than this ID.
    began: int
    watermark: int
    # The next item is at or below this. Offsets count down from `MAX_ID` through the snapshot, then are entry IDs.
    offset: int
    served: int = 0
    notes: Notes = Notes()
    has_snapshot: bool = False
    # Empty in a chronological session.
    model_version: str = ""
    is_ranked: bool = False
    # Those that last for the whole session.
    degradations: tuple[int, ...] = ()
    assignments: tuple[Assignment, ...] = ()
    # Asking for the next page counts as seeing these posts.
    last_page: tuple[int, ...] = ()
    # That of the feed's definition when the session began.
    revision: int = 0
    # Of the refill that `offset` is in or at the end of, as in `Refill`.
    refill_start: int = 0
    refill_top: int = 0


class Refill(Struct, frozen=True):
    """A part of a session's frozen order. The first part counts as one too."""

    # How many entries come before it.
    start: int
    # The ID from which it ranks the feed's tail, or 0 for the first part.
    top: int
    snapshot: Snapshot

    @property
    def end(self) -> int:
        return self.start + self.snapshot.ordered


class Session(Struct, frozen=True):
    cursor: Cursor
    # The frozen order that it began with.
    snapshot: Snapshot = NO_SNAPSHOT
    shown: ShownPosts = NOTHING_SHOWN
    # Whether this request began it.
    is_new: bool = True
    # The one that the cursor names.
    refill: Refill | None = None

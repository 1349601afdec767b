"""What a feed's cursor carries."""

from msgspec import Struct

from feed_server.feeds.request import Assignment
from feed_server.feeds.shown_posts import Notes


class Position(Struct, frozen=True, array_like=True):
    """Where a feed session stands."""

    owner: int
    session: int
    # The session holds nothing that is newer than this ID.
    began: int
    watermark: int
    # The next item is at or below this. Places run down through the snapshot, then go on as entry IDs.
    place: int
    served: int = 0
    notes: Notes = Notes()
    has_snapshot: bool = False
    # Empty in a chronological session.
    model_version: str = ""
    is_ranked: bool = False
    # Those that last for the whole session.
    degradations: tuple[int, ...] = ()
    seats: tuple[Assignment, ...] = ()
    # Asking for this place counts as seeing these posts.
    last_page: tuple[int, ...] = ()

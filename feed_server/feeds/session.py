"""A paging session: what its cursor carries, and what a request knows of it."""

from msgspec import Struct

from feature_store.request import FeatureRequest
from feed_server.experiments.assignment import Assignment
from feed_server.feeds.shown_posts import NOTHING_SHOWN, Notes, ShownPosts
from feed_storage.redis.sessions import Snapshot
from ranker.ranking import Ranking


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


class Session(Struct, frozen=True):
    cursor: Cursor
    # The frozen order. That of a fallback has no order, and holds only what the feed's tail lacks.
    snapshot: Snapshot | None = None
    shown: ShownPosts = NOTHING_SHOWN
    # Whether this request began it, and then what the model read and said.
    is_new: bool = True
    ranked: tuple[FeatureRequest, Ranking] | None = None

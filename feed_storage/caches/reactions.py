"""One viewer's likes, hides and reposts of recent posts, packed."""

from collections.abc import Collection, Mapping

import numpy as np
from msgspec import Struct

from feed_storage.records.ids import Ints
from feed_storage.records.posts import Reaction

KEPT = 1000


class RecentReactions(Struct, frozen=True):
    # Rows of post (ascending), liked, hidden and repost.
    columns: Ints

    @property
    def posts(self) -> Ints:
        return self.columns[0, :]

    @property
    def complete_from(self) -> int:
        """The lowest post ID from which this list is complete. Reactions to older posts must be read from the store."""
        return int(self.posts[0]) if self.columns.shape[1] >= KEPT else 0

    def to(self, posts: Collection[int]) -> dict[int, Reaction]:
        if not (posts and self.columns.size):
            return {}
        known, ids = self.posts, np.fromiter(posts, np.int64, len(posts))
        at = known.searchsorted(ids)
        rows = self.columns.take(at[known.take(at, mode="clip") == ids], axis=1).T.tolist()
        return {post: Reaction(bool(liked), bool(hidden), repost) for post, liked, hidden, repost in rows}

    def pack(self) -> bytes:
        return self.columns.tobytes()

    @classmethod
    def unpack(cls, packed: bytes) -> "RecentReactions":
        return cls(np.frombuffer(packed, np.int64).reshape(4, -1))

    @classmethod
    def of(cls, reactions: Mapping[int, Reaction]) -> "RecentReactions":
        rows = sorted((post, each.liked, each.hidden, each.repost) for post, each in reactions.items())
        return cls(np.array(rows, np.int64).reshape(-1, 4).T)

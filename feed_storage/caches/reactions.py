"""One viewer's likes, hides and reposts of recent posts, packed."""

from collections.abc import Mapping

import numpy as np
from msgspec import Struct

from feed_storage.records.ids import Ints, among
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
        """Reactions to older posts are in the store alone."""
        return int(self.posts[0]) if len(self.posts) >= KEPT else 0

    def to(self, posts: list[int]) -> dict[int, Reaction]:
        if not len(self.posts):
            return {}
        ids = np.array(posts, np.int64)
        rows = self.columns.take(self.posts.searchsorted(ids[among(ids, self.posts)]), axis=1).T.tolist()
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

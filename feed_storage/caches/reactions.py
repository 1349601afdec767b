"""One viewer's reactions, hides and reposts of recent posts, packed."""

from bisect import bisect_left
from collections.abc import Collection, Mapping

import numpy as np
from msgspec import Struct, msgpack

from feed_storage.records.ids import Ints
from feed_storage.records.posts import Reaction

KEPT = 1000

# The public and the private kinds of a viewer's reactions to one post.
_Kinds = tuple[tuple[str, ...], tuple[str, ...]]
_PACKED = msgpack.Decoder(tuple[bytes, list[_Kinds]])


class RecentReactions(Struct, frozen=True):
    # Rows of post (ascending), an index into `kinds`, hidden and repost.
    columns: Ints
    kinds: list[_Kinds]

    @property
    def posts(self) -> Ints:
        return self.columns[0, :]

    @property
    def complete_from(self) -> int:
        """The lowest post ID from which this list is complete. Reactions to older posts must be read from the store."""
        return int(self.posts[0]) if self.columns.shape[1] >= KEPT else 0

    def to(self, posts: Collection[int]) -> dict[int, Reaction]:
        known, found = self.posts.data, {}
        for post in posts if known else ():
            if (at := bisect_left(known, post)) < len(known) and known[at] == post:
                _, kinds, hidden, repost = self.columns[:, at].tolist()
                public, private = self.kinds[kinds]
                found[post] = Reaction(public, private, bool(hidden), repost)
        return found

    def pack(self) -> bytes:
        return msgpack.encode((self.columns.tobytes(), self.kinds))

    @classmethod
    def unpack(cls, packed: bytes) -> "RecentReactions":
        columns, kinds = _PACKED.decode(packed)
        return cls(np.frombuffer(columns, np.int64).reshape(4, -1), kinds)

    @classmethod
    def of(cls, reactions: Mapping[int, Reaction]) -> "RecentReactions":
        indexes: dict[_Kinds, int] = {}
        rows = sorted(
            (post, indexes.setdefault((each.public_kinds, each.private_kinds), len(indexes)), each.hidden, each.repost)
            for post, each in reactions.items()
        )
        return cls(np.array(rows, np.int64).reshape(-1, 4).T, list(indexes))

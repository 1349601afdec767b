"""What ranking needs to know of a post, in a fixed width, so that many become an array in one step."""

from collections.abc import Iterable
from enum import IntEnum
from struct import Struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feed_storage.records.media import MediaKind
from feed_storage.records.posts import Post


class Reach(IntEnum):
    """Who could see the post when its row was made."""

    UNKNOWN = 0
    FOLLOWERS = 1
    EVERYONE = 2


ROW = np.dtype(
    [
        *((name, "<i8") for name in ("id", "author", "root", "parent_author")),
        ("characters", "<i4"),
        ("images", "u1"),
        ("videos", "u1"),
        ("reach", "<u2"),
    ]
)
_pack = Struct("<4qi2BH").pack

# An array of `ROW`.
RankingRows = NDArray[Any]


def pack_row(post: Post, reach: Reach = Reach.UNKNOWN) -> bytes:
    images = sum(media.kind == MediaKind.IMAGE for media in post.media) if post.media else 0
    videos = len(post.media) - images
    return _pack(post.id, post.author, post.root, post.target_author, len(post.text), images, videos, reach)


def rows_of(posts: Iterable[Post]) -> RankingRows:
    return np.frombuffer(b"".join(map(pack_row, posts)), ROW)

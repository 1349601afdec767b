"""What ranking needs to know of a post, in a fixed width, so that many become an array in one step."""

from collections.abc import Iterable
from enum import IntEnum
from hashlib import blake2b
from struct import Struct
from typing import Any

import numpy as np
from msgspec import msgpack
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
        ("language", "<i8"),
        ("topic", "<i8"),
    ]
)
_pack = Struct("<4qi2BH2q").pack

# An array of `ROW`.
RankingRows = NDArray[Any]


def pack_row(post: Post, reach: Reach = Reach.UNKNOWN) -> bytes:
    images = sum(media.kind == MediaKind.IMAGE for media in post.media) if post.media else 0
    videos = len(post.media) - images
    about = language_number(post.language), topic_of(post)
    return _pack(post.id, post.author, post.root, post.target_author, len(post.text), images, videos, reach, *about)


def language_number(language: str) -> int:
    """The same for all varieties of a language, and 0 for none."""
    return int.from_bytes(language.partition("-")[0].encode())


def topic_of(post: Post) -> int:
    """A digest of what the post is about, which is all that a feed's conditions can ask of it."""
    if not (post.language or post.tags or post.attributes or post.media):
        return 0
    about = msgpack.encode((post.language, post.tags, post.attributes, [media.kind for media in post.media]))
    return int.from_bytes(blake2b(about, digest_size=8).digest()) >> 1


def rows_of(posts: Iterable[Post]) -> RankingRows:
    return np.frombuffer(b"".join(map(pack_row, posts)), ROW)

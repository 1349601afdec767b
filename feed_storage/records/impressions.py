"""Impressions are most of all activity, so those of one page travel as one record, in packed columns."""

import struct
from collections.abc import Iterable, Sequence
from hashlib import blake2b

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from feed_storage.records.activity import Activity, Int64
from feed_storage.records.posts import Post

# What an impression says of its post. None of it ever changes.
SHOWN_POST = ("post", "author", "root", "parent_author")
IMPRESSION_ROW = np.dtype([(name, "<i8") for name in ("time", "actor", *SHOWN_POST)])
ImpressionRows = NDArray[np.void]
SHORT_KEY_BYTES = 8
_pack_shown = struct.Struct("<4q").pack
pack_int = struct.Struct("<q").pack


class Impressions(Struct, frozen=True, array_like=True, gc=False):
    """`actor` was shown some posts, such as those of one page."""

    key: bytes
    actor: Int64
    # For each impression, `pack_shown` of its post and `pack_int` of its time.
    posts: bytes
    times: bytes
    request_id: str = ""
    # If the caller gave each impression an ID, the `short_key` of each. A repeat may group them differently.
    short_keys: bytes = b""

    def __post_init__(self) -> None:
        count = self.count
        is_whole = len(self.posts) == count * 8 * len(SHOWN_POST) and len(self.times) == count * 8
        if not (count and is_whole and len(self.short_keys) in (0, count * SHORT_KEY_BYTES)):
            raise ValueError("the columns of impressions must be equally long, and not empty")

    @property
    def count(self) -> int:
        return len(self.times) // 8

    @property
    def post_ids(self) -> bytes:
        """Packed, 8 bytes each."""
        return memoryview(self.posts).cast("q")[:: len(SHOWN_POST)].tobytes()

    @property
    def time(self) -> int:
        """Of the latest."""
        first = self.times[:8]
        # Those that are inferred from paging all have the same time.
        return max(memoryview(first if self.times == first * self.count else self.times).cast("q"))

    def only(self, kept: Sequence[int]) -> "Impressions":
        """The impressions at these indexes, of which there must be at least one."""

        def take(column: bytes) -> bytes:
            return np.frombuffer(column, np.uint8).reshape(self.count, -1)[list(kept)].tobytes()

        return replace(self, posts=take(self.posts), times=take(self.times), short_keys=take(self.short_keys))


def pack_shown(post: Post) -> bytes:
    return _pack_shown(post.id, post.author, post.root, post.target_author if post.ancestors else 0)


def short_key(key: bytes) -> bytes:
    """Enough of an impression's key to tell it from the same viewer's others."""
    return blake2b(key, digest_size=SHORT_KEY_BYTES).digest()


def key_number(key: bytes) -> int:
    """The short key as a 64-bit integer."""
    return int.from_bytes(short_key(key), "little", signed=True)


def impression_rows(pages: Sequence[Impressions], singles: Iterable[Activity] = ()) -> ImpressionRows:
    """An `IMPRESSION_ROW` for each impression of the pages, in their order, and then for each of the singles."""
    shown = np.frombuffer(b"".join([page.posts for page in pages]), "<i8").reshape(-1, len(SHOWN_POST))
    times = np.frombuffer(b"".join([page.times for page in pages]), "<i8")
    actors = np.array([page.actor for page in pages], "<i8").repeat([page.count for page in pages])
    rows = np.column_stack([times, actors, shown])
    if more := [(row.time, row.actor, row.post, row.author, row.root, row.parent_author) for row in singles]:
        rows = np.concatenate([rows, np.array(more, "<i8")])
    return rows.view(IMPRESSION_ROW).reshape(-1)

"""References to posts, as columns in memory and 16-byte records in Redis."""

import struct
from collections.abc import Iterable, Sequence
from functools import cache
from types import ModuleType

import numpy as np

from feed_storage.records.ids import Ints, Mask
from feed_storage.records.posts import Post

RECORD_BYTES = 16

# The rows of `Entries.columns`.
ID, ACCOUNT, POST, AUTHOR, FLAGS = range(5)

# A record is an ID, then `account << 8 | flags`. A repost or pointer takes a second record, which names the
# original and its author, so that folding and filtering need no read.
REPLY, REPOST, _ORIGINAL, POINTER, FOR_POLLS = 1, 2, 4, 8, 16
TWO_RECORDS = REPOST | POINTER
# Two more bits say whether a candidate is a recommendation, and of which kind.
FOLLOWED, REQUESTED, ORDINARY, FILLER = 0, 32, 64, 96
RECOMMENDED = REQUESTED | ORDINARY
# And two more whether it is there for a tag, as one of all public posts, or because the feed pins it.
BY_TAG, FROM_EVERYONE, PINNED = 128, 256, 384
LISTED = BY_TAG | FROM_EVERYONE
# Above those, a candidate has the index of the source that proposed it.
SOURCE_SHIFT, MOST_SOURCES = 9, 32


class Entries:
    """Entry `id`, by `account`, shows `post`, by `author`. The two pairs differ in a repost or pointer."""

    __slots__ = ("columns",)

    def __init__(self, columns: Ints) -> None:
        self.columns = columns

    @property
    def id(self) -> Ints:
        return self.columns[ID, :]

    @property
    def account(self) -> Ints:
        return self.columns[ACCOUNT, :]

    @property
    def post(self) -> Ints:
        return self.columns[POST, :]

    @property
    def author(self) -> Ints:
        return self.columns[AUTHOR, :]

    @property
    def flags(self) -> Ints:
        return self.columns[FLAGS, :]

    @property
    def is_recommended(self) -> Mask:
        recommended: Mask = self.flags & RECOMMENDED != 0
        return recommended

    @property
    def is_unasked_for(self) -> Mask:
        """Recommended, or one of all public posts: neither a follow nor a tag brought it."""
        unasked: Mask = self.is_recommended | (self.flags & LISTED == FROM_EVERYONE)
        return unasked

    def __len__(self) -> int:
        count: int = self.columns.shape[1]
        return count

    def __getitem__(self, indexes: slice | Ints) -> "Entries":
        if isinstance(indexes, slice):
            return Entries(self.columns[:, indexes])
        return Entries(self.columns.take(indexes, axis=1))

    def where(self, keep: Mask) -> "Entries":
        return self if np.count_nonzero(keep) == len(keep) else Entries(self.columns.compress(keep, axis=1))

    def newest_first(self, without: int = 0) -> "Entries":
        """Sorted, with each entry once, and without those that have any of these flags."""
        return Entries(loops().distinct(self.columns, self.id.argsort(kind="stable")[::-1], without))

    def pack(self) -> bytes:
        records = np.empty((len(self), 2, 2), np.int64)
        records[:, 0, 0] = self.id
        records[:, 0, 1] = self.account << 8 | self.flags & 0xFF
        records[:, 1, 0] = self.post
        records[:, 1, 1] = self.author << 8 | _ORIGINAL
        used = np.ones((len(self), 2), np.bool_)
        used[:, 1] = self.flags & TWO_RECORDS
        return records.reshape(-1, 2).compress(used.ravel(), axis=0).tobytes()

    @classmethod
    def unpack(cls, packed: bytes, offset: int = 0) -> "Entries":
        return cls(loops().unpack(np.frombuffer(packed, np.int64, -1, offset), _ORIGINAL))

    @classmethod
    def join(cls, parts: Sequence["Entries"]) -> "Entries":
        return cls(np.concatenate([part.columns for part in parts], axis=1)) if parts else NO_ENTRIES

    @classmethod
    def of(cls, posts: Iterable[Post]) -> "Entries":
        rows = [
            (
                post.id,
                post.author,
                post.original,
                post.target_author,
                _pointer_flags(post) if post.is_pointer else REPOST,
            )
            if post.original
            else (post.id, post.author, post.id, post.author, REPLY if post.ancestors else 0)
            for post in posts
        ]
        return cls(np.array(rows, np.int64).reshape(-1, 5).T)


def _pointer_flags(pointer: Post) -> int:
    return POINTER | FOR_POLLS if pointer.announces else POINTER


@cache
def loops() -> ModuleType:
    """At first use, since most commands need none of them, and numba takes half a second to load."""
    from feed_storage.records import entry_loops

    return entry_loops


def is_repost(packed: bytes) -> bool:
    """Of one packed entry."""
    return bool(struct.unpack_from("<qq", packed)[1] & REPOST)


def last_id(packed: bytes) -> int:
    """The ID of the last of some packed entries."""
    record, tag = struct.unpack_from("<qq", packed, len(packed) - RECORD_BYTES)
    return last_id(packed[:-RECORD_BYTES]) if tag & _ORIGINAL else int(record)


NO_ENTRIES = Entries(np.empty((5, 0), np.int64))

"""Where a session, on the way to a cursor, departed from the rule that it shows all of its snapshot and no post twice.

A page notes the snapshot's posts that it passed over, and the posts that it showed by a repost or pointer. A post that
is noted twice was passed over and then shown. The cursor carries a few notes, and Redis takes them when there are more.

A repeated cursor may get another page than the first time, and the client may go on from either. So each batch in Redis
has a mark, which the cursor carries, and is linked to the batch before it.
"""

from collections.abc import Sequence
from hashlib import blake2b

from msgspec import Struct

CARRIED = 12


class Notes(Struct, frozen=True, array_like=True):
    """As a cursor has them. The start has mark 0."""

    mark: int = 0
    carried: tuple[int, ...] = ()


class ShownPosts:
    def __init__(self, notes: Notes, rows: Sequence[tuple[int, int]] = ()) -> None:
        """A row is a post and its batch's mark, or minus the mark before and the mark."""
        self._notes, self._noted = notes, set(notes.carried)
        self._before = {mark: -link for link, mark in rows if link <= 0}
        marks, earliest = set(), notes.mark
        while earliest in self._before:
            marks.add(earliest)
            earliest = self._before[earliest]
        self.is_whole = not earliest
        # Two calls with one cursor may both have saved a batch.
        for post, mark in set(rows):
            if post > 0 and mark in marks:
                self._noted ^= {post}

    def shown(self, snapshot: Sequence[int]) -> set[int]:
        """Given the posts of a snapshot that has been paged through, all that must not come again."""
        return self._noted.symmetric_difference(snapshot)

    def extend(self, posts: set[int]) -> tuple[Notes, list[tuple[int, int]]]:
        """The notes after a page's, and the rows to save. The same page again adds none."""
        before, carried = self._notes.mark, tuple(sorted(posts.symmetric_difference(self._notes.carried)))
        if len(carried) <= CARRIED:
            return Notes(before, carried), []
        mark = int.from_bytes(blake2b(repr((before, carried)).encode(), digest_size=8).digest()) >> 1
        return Notes(mark), [] if mark in self._before else [(value, mark) for value in (-before, *carried)]


NOTHING_SHOWN = ShownPosts(Notes())

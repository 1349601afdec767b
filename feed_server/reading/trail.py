"""What a session showed on the way to a cursor.

A repeated cursor may get another page than the first time, and the client may go on from either. So each page
that has something to remember gets a mark, which its cursor carries, and is linked to the page before it.
"""

from collections.abc import Sequence
from hashlib import blake2b

import numpy as np

from feed_storage.records.ids import Ints, among


class Trail:
    def __init__(self, rows: Ints, mark: int) -> None:
        """A row is a post and its page's mark, or minus the mark before and the mark. The start has mark 0."""
        self._before = {page: -link for link, page in rows[rows[:, 0] <= 0].tolist()}
        pages, earliest = set(), mark
        while earliest in self._before:
            pages.add(earliest)
            earliest = self._before[earliest]
        self._mark = mark
        self.is_whole = not earliest
        is_on_trail = among(rows[:, 1], np.array(sorted(pages), np.int64))
        self.posts: list[int] = rows[is_on_trail & (rows[:, 0] > 0), 0].tolist()

    def extend(self, posts: Sequence[int]) -> tuple[int, list[tuple[int, int]]]:
        """The mark of a page that showed these posts, and the rows to save. The same page again adds none."""
        if not posts:
            return self._mark, []
        mark = int.from_bytes(blake2b(repr((self._mark, posts)).encode(), digest_size=8).digest()) >> 1
        return mark, [] if mark in self._before else [(value, mark) for value in (-self._mark, *posts)]


NO_TRAIL = Trail(np.empty((0, 2), np.int64), 0)

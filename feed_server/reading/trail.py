"""Where a session, on the way to a cursor, departed from the rule that it shows all of its snapshot and no post twice.

A page notes the snapshot's posts that it passed over, and the posts that it showed by a repost or pointer. Most note
nothing. A repeated cursor may get another page than the first time, and the client may go on from either. So each
page with a note gets a mark, which its cursor carries, and is linked to the page before it.
"""

from collections.abc import Sequence
from hashlib import blake2b


class Trail:
    def __init__(self, rows: Sequence[tuple[int, int]], mark: int) -> None:
        """A row is a post and its page's mark, or minus the mark before and the mark. The start has mark 0."""
        self._before = {page: -link for link, page in rows if link <= 0}
        pages, earliest = set(), mark
        while earliest in self._before:
            pages.add(earliest)
            earliest = self._before[earliest]
        self._mark = mark
        self.is_whole = not earliest
        # Two calls with one cursor may both have saved a page's rows.
        self._posts = [post for post, page in set(rows) if post > 0 and page in pages]

    def shown(self, snapshot: Sequence[int]) -> set[int]:
        """Given the posts of a snapshot that has been paged through, all that must not come again."""
        shown = set(snapshot)
        for post in self._posts:
            shown ^= {post}
        return shown

    def extend(self, posts: Sequence[int]) -> tuple[int, list[tuple[int, int]]]:
        """The mark of a page that notes these posts, and the rows to save. The same page again adds none."""
        if not posts:
            return self._mark, []
        mark = int.from_bytes(blake2b(repr((self._mark, posts)).encode(), digest_size=8).digest()) >> 1
        return mark, [] if mark in self._before else [(value, mark) for value in (-self._mark, *posts)]


NO_TRAIL = Trail((), 0)

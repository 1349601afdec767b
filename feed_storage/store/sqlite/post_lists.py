"""Lists of posts by tag, by language, or by anything that a worker chooses."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import product

from feed_storage.records.entries import POINTER, REPLY, Entries
from feed_storage.records.ids import id_at
from feed_storage.records.post_lists import ANNOUNCEMENTS_KEPT, announcements_of, list_number, lists_of
from feed_storage.records.posts import Post
from feed_storage.store.sqlite.database import Connection, Database, as_list

# The subquery finds the oldest entry that each list could contribute, so that no list is read further than that.
_NEWEST = """
    SELECT DISTINCT post, author, flags FROM json_each(?1) AS wanted CROSS JOIN post_lists
    WHERE list = wanted.value AND post <= ?2 AND post >= ifnull(
        (SELECT post FROM post_lists WHERE list = wanted.value AND post <= ?2 ORDER BY post DESC LIMIT 1 OFFSET ?3), 0
    )
    ORDER BY post DESC LIMIT ?3"""
_INSERT = "INSERT OR IGNORE INTO post_lists VALUES (?, ?, ?, ?)"


def _add(db: Connection, keys: Iterable[str], posts: Iterable[Post]) -> None:
    pairs = product(map(list_number, keys), posts)
    rows = [(number, post.id, post.author, REPLY if post.ancestors else 0) for number, post in pairs]
    db.executemany(_INSERT, rows)


def _drop(db: Connection, keys: Iterable[str], posts: Iterable[Post]) -> None:
    rows = [(number, post.id) for number, post in product(map(list_number, keys), posts)]
    db.executemany("DELETE FROM post_lists WHERE list = ? AND post = ?", rows)


def drop_announcements(db: Connection, first: int, last: int) -> None:
    """Those of the pointers in this range of IDs, from every list."""
    db.execute(f"DELETE FROM post_lists WHERE flags = {POINTER} AND post BETWEEN ? AND ?", (first, last))


def relist(db: Connection, before: Post | None, post: Post) -> None:
    """Moves a post from the lists that it was in to those that it belongs in."""
    old, new = lists_of(before) if before else set(), lists_of(post)
    if old - new:
        _drop(db, old - new, [post])
    if new - old:
        _add(db, new - old, [post])


@dataclass
class SqlitePostLists:
    database: Database

    async def newest(self, keys: Collection[str], at_most: int, limit: int) -> Entries:
        numbers = as_list([list_number(key) for key in keys])
        return Entries(await self.database.ints("post, author, post, author, flags", _NEWEST, numbers, at_most, limit))

    async def add(self, key: str, posts: Collection[Post]) -> None:
        await self.database.write(lambda db: _add(db, [key], posts))

    async def drop(self, key: str, posts: Collection[Post]) -> None:
        await self.database.write(lambda db: _drop(db, [key], posts))

    async def clear(self, key: str) -> None:
        delete = "DELETE FROM post_lists WHERE list = ?"
        await self.database.write(lambda db: db.execute(delete, [list_number(key)]).fetchall())

    async def announce(self, key: str, pointers: Collection[Post]) -> None:
        rows = [(list_number(announcements_of(key)), pointer.id, 0, POINTER) for pointer in pointers]
        await self.database.write(lambda db: db.executemany(_INSERT, rows).fetchall())

    async def forget_announcements(self, now: int) -> None:
        await self.database.write(lambda db: drop_announcements(db, 0, id_at(now - ANNOUNCEMENTS_KEPT)))

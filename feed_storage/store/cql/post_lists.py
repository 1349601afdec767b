"""Lists of posts by tag, by language, or by anything that a worker chooses.

Each list is spread over several owners by its posts' authors, so that no partition takes all the writes of a language
or of a trending tag.
"""

from collections.abc import Collection, Iterable
from itertools import compress
from time import time_ns

from feed_storage.records.clock import SECOND
from feed_storage.records.entries import NO_ENTRIES, Entries
from feed_storage.records.post_lists import ANNOUNCEMENTS_KEPT, TAG_PREFIX, announcements_of, list_number
from feed_storage.records.posts import Post
from feed_storage.store.cql.database import Database, Write, side_by_side
from feed_storage.store.cql.lists import Series


class CqlPostLists:
    def __init__(self, database: Database) -> None:
        self._database = database
        # Most tags have few posts, so their buckets are 12 days wide. Other lists can have most posts: 70 minutes.
        self._tags, self._others = Series(database, "post_lists", 52), Series(database, "post_lists", 44)

    def listing(self, keys: Iterable[str], post: Post, live: bool, stamp: int) -> list[Write]:
        """The writes that put a post in these lists, or take it out."""
        entry, writes = Entries.of([post]).pack() if live else b"", []
        for series, owners in map(self._shards, keys):
            writes += series.put(_owner(owners, post), post.id, entry, stamp, live)
        return writes

    async def newest(self, keys: Collection[str], at_most: int, limit: int) -> Entries:
        owners_in: dict[Series, list[int]] = {}
        for series, owners in map(self._shards, set(keys)):
            owners_in.setdefault(series, []).extend(owners)
        found = [await _distinct(series, owners, at_most, limit) for series, owners in owners_in.items()]
        return Entries.join(found).newest_first()[:limit] if found else NO_ENTRIES

    async def add(self, key: str, posts: Collection[Post]) -> None:
        await self._set(key, posts, live=True)

    async def drop(self, key: str, posts: Collection[Post]) -> None:
        # Each drop leaves a dead row that readers must scan past, and most of these posts were never in the list.
        series, owners = self._shards(key)
        query = "SELECT live FROM post_lists WHERE owner = ? AND bucket = ? AND id = ?"

        async def is_listed(post: Post) -> bool:
            rows = await self._database.rows(query, _owner(owners, post), post.id >> series.shift, post.id)
            return any(live for (live,) in rows)

        listed = await side_by_side(is_listed, list(posts))
        await self._set(key, list(compress(posts, listed)), live=False)

    async def clear(self, key: str) -> None:
        query = "SELECT owner, bucket FROM buckets WHERE list = 'post_lists' AND owner IN ?"
        partitions, stamp = await self._database.rows_for(query, self._shards(key)[1]), _now()
        delete = "DELETE FROM post_lists USING TIMESTAMP ? WHERE owner = ? AND bucket = ?"
        await self._database.apply((delete, (stamp, *partition)) for partition in partitions)

    async def announce(self, key: str, pointers: Collection[Post]) -> None:
        (series, owners), writes = self._shards(announcements_of(key)), []
        for pointer in pointers:
            entry = Entries.of([Post(pointer.id, 0, "")]).pack()
            writes += series.put_expiring(_owner(owners, pointer), pointer.id, entry, ANNOUNCEMENTS_KEPT // SECOND)
        await self._database.apply(writes)

    async def forget_announcements(self, now: int) -> None:
        """Does nothing: they expire by TTL."""

    async def _set(self, key: str, posts: Collection[Post], live: bool) -> None:
        stamp = _now()
        await self._database.apply(write for post in posts for write in self.listing([key], post, live, stamp))

    def _shards(self, key: str) -> tuple[Series, range]:
        series, count = (self._tags, 4) if key.startswith(TAG_PREFIX) else (self._others, 8)
        first = list_number(key)
        return series, range(first, first + count)


def _owner(owners: range, post: Post) -> int:
    return owners[post.author % len(owners)]


def _now() -> int:
    """The workers' clocks order their writes to one entry of a list."""
    return time_ns() // 1000


async def _distinct(series: Series, owners: Collection[int], at_most: int, limit: int) -> Entries:
    """A post that is in two of the lists takes two rows of a read, so one read may not be enough."""
    found: dict[int, bytes] = {}
    while len(found) < limit:
        rows = await series.newest_with_ids(owners, at_most, limit)
        found.update(rows)
        if len(rows) < limit:
            break
        at_most = rows[-1][0] - 1
    return Entries.unpack(b"".join(found.values()))

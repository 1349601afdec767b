"""A viewer's reactions to posts, and the rule by which likes, unlikes and hides move them."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from feed_storage.records.activity import HIDE, LIKE, REACTING, UNHIDE, Activity
from feed_storage.records.posts import Reaction
from feed_storage.store.cql.database import FIRST, Database, Write, side_by_side
from feed_storage.store.cql.lists import Lists

Pair = tuple[int, int]
_ROWS_AT_ONCE = 1000


@dataclass
class Standing:
    liked: bool = False
    like_time: int = 0
    hidden: bool = False
    stamp: int = 0
    hide_stamp: int = 0

    def take(self, row: Activity) -> bool:
        """False if the row changes nothing, or is outdated."""
        if row.action in (HIDE, UNHIDE):
            changed, self.hidden = self.hidden != (row.action == HIDE), row.action == HIDE
            self.hide_stamp += changed
            return changed
        if row.time < self.like_time:
            return False
        changed = self.liked != (row.action == LIKE)
        self.liked, self.like_time = row.action == LIKE, row.time
        # The later event wins a race, and of two in one millisecond, the one that saw the other.
        self.stamp = max(self.stamp + 1, row.time * 1000)
        return changed


@dataclass
class Reactions:
    database: Database
    lists: Lists

    async def standings(self, activity: Iterable[Activity], prefix: str = "") -> dict[Pair, Standing]:
        """The current state of each viewer's reaction to each post.

        With the prefix `logged_`, the state in the sequenced history.
        """
        pairs = {(row.actor, row.post) for row in activity if row.action in REACTING}
        columns = f"{prefix}liked, {prefix}like_time, {prefix}hidden, writetime({prefix}liked), writetime(hidden)"
        return {pair: Standing() for pair in pairs} | {
            (viewer, post): Standing(bool(liked), like_time or 0, bool(hidden), stamp or 0, hid or 0)
            for viewer, post, liked, like_time, hidden, stamp, hid in await self._read(columns, pairs)
        }

    def setting(self, pair: Pair, standing: Standing) -> list[Write]:
        (viewer, post), writes = pair, []
        if standing.stamp:
            values = standing.liked, standing.like_time
            writes += self.lists.reactions.update(*pair, standing.stamp, "liked = ?, like_time = ?", *values)
            writes += self.lists.likers.put(post, viewer, standing.liked, standing.stamp)
        if standing.hidden or standing.hide_stamp:
            writes += self.lists.reactions.update(*pair, max(standing.hide_stamp, FIRST), "hidden = ?", standing.hidden)
        return writes

    def logging(self, pair: Pair, standing: Standing, turn: int) -> Write:
        assignments = "logged_liked = ?, logged_like_time = ?, logged_hidden = ?"
        values = standing.liked, standing.like_time, standing.hidden
        return self.lists.reactions.update(*pair, turn, assignments, *values)[0]

    def reposting(self, account: int, original: int, repost: int, live: bool, stamp: int) -> list[Write]:
        assignment = "reposts = reposts + ?" if live else "reposts = reposts - ?"
        return self.lists.reactions.update(account, original, stamp, assignment, [repost])

    async def to(self, viewer: int, posts: Collection[int]) -> dict[int, Reaction]:
        rows = await self._read("liked, hidden, reposts", {(viewer, post) for post in posts})
        return dict(_shown(row[1:] for row in rows))

    async def of_pairs(self, pairs: Collection[Pair]) -> dict[Pair, Reaction]:
        rows = await self._read("liked, hidden, reposts", pairs)
        return {(row[0], post): reaction for row in rows for post, reaction in _shown([row[1:]])}

    async def newest(self, viewer: int, at_most: int, limit: int) -> dict[int, Reaction]:
        query = "SELECT owner, id, liked, hidden, reposts FROM reactions WHERE owner IN ? AND bucket = ? AND id <= ?"
        query += " LIMIT ?"

        async def read(owner: int, bucket: int) -> list[tuple[int, Reaction]]:
            found: list[tuple[int, Reaction]] = []
            top = at_most
            while len(found) < limit:
                rows = await self.database.rows_of(query, owner, bucket, top, _ROWS_AT_ONCE)
                found += _shown(rows)
                if len(rows) < _ROWS_AT_ONCE:
                    break
                top = rows[-1][0] - 1
            return found

        return dict(await self.lists.reactions.newest_by(read, [viewer], at_most, limit))

    async def _read(self, columns: str, pairs: Collection[Pair]) -> list[Any]:
        """The columns follow the viewer and the post."""
        buckets: dict[int, list[Pair]] = {}
        for viewer, post in pairs:
            buckets.setdefault(post >> self.lists.reactions.shift, []).append((viewer, post))
        query = f"SELECT owner, id, {columns} FROM reactions WHERE bucket = ? AND owner IN ? AND id IN ?"
        found = await side_by_side(lambda bucket: self.database.rows_at(query, buckets[bucket], bucket), buckets)
        return [row for rows in found for row in rows]


def _shown(rows: Iterable[Any]) -> list[tuple[int, Reaction]]:
    return [
        (post, Reaction(bool(liked), bool(hidden), max(reposts or [0])))
        for post, liked, hidden, reposts in rows
        if liked or hidden or reposts
    ]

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
class LoggedReaction:
    """A reaction as the activity log has it. Writers can race, so this decides which events change it there."""

    liked: bool = False
    like_time: int = 0
    hidden: bool = False
    # The change of the last hide or unhide.
    hide_change: int = 0
    stamp: int = 0
    has_moved: bool = False

    def take(self, row: Activity, change: int, stamp: int) -> bool:
        """False if the row changes nothing, is outdated, or has been taken before."""
        if stamp <= self.stamp:
            return False
        before, self.stamp, self.has_moved = (self.liked, self.hidden), stamp, True
        if row.action in (HIDE, UNHIDE):
            if change >= self.hide_change:
                self.hidden, self.hide_change = row.action == HIDE, change
        elif row.time >= self.like_time:
            self.liked, self.like_time = row.action == LIKE, row.time
        return before != (self.liked, self.hidden)


@dataclass
class Reactions:
    database: Database
    lists: Lists

    async def standings(self, activity: Iterable[Activity]) -> dict[Pair, Standing]:
        """The current state of each viewer's reaction to each post."""
        pairs, columns = _pairs_of(activity), "liked, like_time, hidden, writetime(liked), writetime(hidden)"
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

    async def logged(self, activity: Iterable[Activity]) -> dict[Pair, LoggedReaction]:
        pairs = _pairs_of(activity)
        columns = "logged_liked, logged_like_time, logged_hidden, logged_hide_change, writetime(logged_liked)"
        return {pair: LoggedReaction() for pair in pairs} | {
            (viewer, post): LoggedReaction(bool(liked), like_time or 0, bool(hidden), change or 0, stamp or 0)
            for viewer, post, liked, like_time, hidden, change, stamp in await self._read(columns, pairs)
        }

    def logging(self, pair: Pair, logged: LoggedReaction) -> Write:
        assignments = "logged_liked = ?, logged_like_time = ?, logged_hidden = ?, logged_hide_change = ?"
        values = logged.liked, logged.like_time, logged.hidden, logged.hide_change
        return self.lists.reactions.update(*pair, logged.stamp, assignments, *values)[0]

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


def _pairs_of(activity: Iterable[Activity]) -> set[Pair]:
    return {(row.actor, row.post) for row in activity if row.action in REACTING}


def _shown(rows: Iterable[Any]) -> list[tuple[int, Reaction]]:
    return [
        (post, Reaction(bool(liked), bool(hidden), max(reposts or [0])))
        for post, liked, hidden, reposts in rows
        if liked or hidden or reposts
    ]

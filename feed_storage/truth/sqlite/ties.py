"""Follows, stored both ways, and blocks and mutes."""

from collections.abc import Collection
from dataclasses import dataclass

from feed_storage.records.changes import Change
from feed_storage.records.graph import Graph, Tie
from feed_storage.records.ids import Ints
from feed_storage.truth.sqlite.database import LIST, Connection, Database, as_list
from feed_storage.truth.sqlite.outbox import add_change, write_with

_ENDED = 0


def is_blocked(db: Connection, account: int, target: int) -> bool:
    blocks = f"account = ? AND tie IN ({Tie.BLOCKS}, {Tie.BLOCKED_BY}) AND target = ? AND since"
    return bool(db.execute(f"SELECT count(*) FROM ties WHERE {blocks}", (account, target)).get)


def add_follow(db: Connection, account: int, target: int, since: int) -> bool:
    """False if a block rules it out."""
    if is_blocked(db, account, target):
        return False
    db.execute("INSERT OR IGNORE INTO followers VALUES (?, ?)", (target, account))
    if db.changes():
        db.execute("UPDATE accounts SET followers = followers + 1 WHERE number = ?", [target])
        set_tie(db, Tie.FOLLOWS, account, target, since)
    return True


def add_block(db: Connection, account: int, target: int, since: int) -> None:
    set_tie(db, Tie.BLOCKS, account, target, since)
    for follower, followed in ((account, target), (target, account)):
        if remove_follower(db, follower, followed):
            set_tie(db, Tie.FOLLOWS, follower, followed, _ENDED)


def set_tie(db: Connection, tie: Tie, account: int, target: int, since: int) -> None:
    db.execute("REPLACE INTO ties VALUES (?, ?, ?, ?)", (account, tie, target, since))
    if tie is Tie.BLOCKS:
        set_tie(db, Tie.BLOCKED_BY, target, account, since)


def remove_follower(db: Connection, follower: int, account: int) -> bool:
    db.execute("DELETE FROM followers WHERE account = ? AND follower = ?", (account, follower))
    if not db.changes():
        return False
    db.execute("UPDATE accounts SET followers = followers - 1 WHERE number = ?", [account])
    return True


@dataclass
class SqliteTies:
    database: Database

    async def follow(self, account: int, targets: Collection[int], change: Change) -> list[int]:
        def follow(db: Connection) -> list[int]:
            add_change(db, change)
            return [target for target in targets if not add_follow(db, account, target, change.id)]

        return await self.database.write(follow)

    async def block(self, account: int, target: int, change: Change) -> None:
        await write_with(self.database, change, lambda db: add_block(db, account, target, change.id))

    async def mute(self, account: int, target: int, change: Change) -> None:
        await write_with(self.database, change, lambda db: set_tie(db, Tie.MUTES, account, target, change.id))

    async def show_less(self, account: int, target: int, change: Change) -> None:
        await write_with(self.database, change, lambda db: set_tie(db, Tie.SHOWS_LESS, account, target, change.id))

    async def end(self, tie: Tie, account: int, target: int, change: Change) -> None:
        def end(db: Connection) -> None:
            set_tie(db, tie, account, target, _ENDED)
            if tie is Tie.FOLLOWS:
                remove_follower(db, account, target)

        await write_with(self.database, change, end)

    async def graph(self, account: int) -> Graph:
        query = "SELECT * FROM ties WHERE account = ? ORDER BY tie, target"
        return Graph.of(*await self.database.ints("tie, target, since", query, account))

    async def following(self, account: int, after: int, limit: int) -> Ints:
        return await self.targets(Tie.FOLLOWS, account, after, limit)

    async def targets(self, tie: Tie, account: int, after: int, limit: int) -> Ints:
        query = "SELECT target FROM ties WHERE account = ? AND tie = ? AND target > ? AND since ORDER BY 1 LIMIT ?"
        return await self.database.column("target", query, account, tie, after, limit)

    async def followers(self, account: int, after: int, limit: int) -> Ints:
        query = "SELECT follower FROM followers WHERE account = ? AND follower > ? ORDER BY 1 LIMIT ?"
        return await self.database.column("follower", query, account, after, limit)

    async def follower_counts(self, accounts: Collection[int]) -> dict[int, int]:
        query = f"SELECT number, followers FROM accounts WHERE number IN {LIST}"
        return dict(await self.database.rows(query, as_list(accounts)))

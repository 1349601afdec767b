"""Follows, stored both ways, and blocks and mutes."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from msgspec import json

from feed_storage.records.changes import Change
from feed_storage.records.graph import Graph, Tie
from feed_storage.records.ids import Ints, time_of
from feed_storage.records.ties import ENDED, TieKey, TieState, TieStates, follows_between
from feed_storage.store.sqlite.database import LIST, Connection, Database, as_list
from feed_storage.store.sqlite.outbox import add_change, write_with

_STATE = "SELECT since, called, imported FROM ties WHERE account = ? AND tie = ? AND target = ?"
_ADD_FOLLOWERS = "INSERT OR IGNORE INTO followers SELECT value ->> 0, value ->> 1 FROM json_each(?) RETURNING account"
_COUNT_FOLLOWERS = """
    UPDATE accounts SET followers = followers + (gained.value ->> 1)
    FROM jsonb_each(?) AS gained WHERE number = gained.value ->> 0"""
_BETWEEN_PAIRS = f"""
    SELECT json_group_array(json_array(json_array(account, tie, target), json_array(since, called, imported)))
    FROM json_each(?) AS pair CROSS JOIN ties
    ON account = pair.value ->> 0 AND target = pair.value ->> 1
        AND tie IN (?, {Tie.BLOCKS}, {Tie.BLOCKED_BY}, {Tie.FOLLOWS})"""


def is_blocked(db: Connection, account: int, target: int) -> bool:
    blocks = f"account = ? AND tie IN ({Tie.BLOCKS}, {Tie.BLOCKED_BY}) AND target = ? AND since > {ENDED}"
    return bool(db.execute(f"SELECT count(*) FROM ties WHERE {blocks}", (account, target)).get)


def read_ties(db: Connection, tie: Tie, pairs: Sequence[tuple[int, int]]) -> TieStates:
    """The pairs' ties of this kind, and their follows and blocks."""
    found = db.execute(_BETWEEN_PAIRS, (json.encode(pairs).decode(), tie)).get
    return TieStates(json.decode(found, type=list[tuple[TieKey, TieState]]))


def _get_tie(db: Connection, key: TieKey) -> TieState:
    return TieState(*db.execute(_STATE, key).get or ())


def set_ties(db: Connection, states: Mapping[TieKey, TieState]) -> None:
    """Also writes each as its target sees it. An import has thousands, so this takes few statements."""
    rows, followers = [], []
    for (account, tie, target), state in states.items():
        rows.append((account, tie, target, *state))
        if tie is Tie.BLOCKS:
            rows.append((target, Tie.BLOCKED_BY, account, *state))
        elif tie is Tie.FOLLOWS and state.is_live:
            followers.append((target, account))
        elif tie is Tie.FOLLOWS:
            remove_follower(db, account, target)
    db.executemany("REPLACE INTO ties VALUES (?, ?, ?, ?, ?, ?)", sorted(rows))
    gained = Counter(account for (account,) in db.execute(_ADD_FOLLOWERS, [json.encode(sorted(followers)).decode()]))
    db.execute(_COUNT_FOLLOWERS, [json.encode(sorted(gained.items())).decode()])


def set_by_call(db: Connection, key: TieKey, since: int, change: Change) -> None:
    set_ties(db, {key: TieState(since, time_of(change.id), _get_tie(db, key).imported)})


def remove_follower(db: Connection, follower: int, account: int) -> None:
    db.execute("DELETE FROM followers WHERE account = ? AND follower = ?", (account, follower))
    if db.changes():
        db.execute("UPDATE accounts SET followers = followers - 1 WHERE number = ?", [account])


@dataclass
class SqliteTies:
    database: Database

    async def follow(self, account: int, targets: Collection[int], change: Change) -> list[int]:
        def follow(db: Connection) -> list[int]:
            add_change(db, change)
            refused = []
            for target in targets:
                if is_blocked(db, account, target):
                    refused.append(target)
                else:
                    old = _get_tie(db, key := (account, Tie.FOLLOWS, target))
                    set_by_call(db, key, old.since if old.is_live else change.id, change)
            return refused

        return await self.database.write(follow)

    async def block(self, account: int, target: int, change: Change) -> None:
        def block(db: Connection) -> None:
            set_by_call(db, (account, Tie.BLOCKS, target), change.id, change)
            # Even a follow that isn't stored gets the time, since an export from before the block may have it.
            for key in follows_between(account, target):
                set_by_call(db, key, min(_get_tie(db, key).since, ENDED), change)

        await write_with(self.database, change, block)

    async def mute(self, account: int, target: int, change: Change) -> None:
        await self._set((account, Tie.MUTES, target), change.id, change)

    async def show_less(self, account: int, target: int, change: Change) -> None:
        await self._set((account, Tie.SHOWS_LESS, target), change.id, change)

    async def end(self, tie: Tie, account: int, target: int, change: Change) -> None:
        await self._set((account, tie, target), ENDED, change)

    async def graph(self, account: int) -> Graph:
        query = "SELECT * FROM ties WHERE account = ? ORDER BY tie, target"
        return Graph.of(*await self.database.ints("tie, target, since", query, account))

    async def following(self, account: int, after: int, limit: int) -> Ints:
        return await self.targets(Tie.FOLLOWS, account, after, limit)

    async def targets(self, tie: Tie, account: int, after: int, limit: int) -> Ints:
        query = "SELECT target FROM ties WHERE account = ? AND tie = ? AND target > ? AND since > 0 ORDER BY 1 LIMIT ?"
        return await self.database.column("target", query, account, tie, after, limit)

    async def followers(self, account: int, after: int, limit: int) -> Ints:
        query = "SELECT follower FROM followers WHERE account = ? AND follower > ? ORDER BY 1 LIMIT ?"
        return await self.database.column("follower", query, account, after, limit)

    async def follower_counts(self, accounts: Collection[int]) -> dict[int, int]:
        query = f"SELECT number, followers FROM accounts WHERE number IN {LIST}"
        return dict((await self.database.ints("number, followers", query, as_list(accounts))).T.tolist())

    async def _set(self, key: TieKey, since: int, change: Change) -> None:
        await write_with(self.database, change, lambda db: set_by_call(db, key, since, change))

"""Follows, stored both ways, and follow requests, blocks and mutes."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from msgspec import json

from feed_storage.records.changes import Change
from feed_storage.records.graph import Graph, Tie
from feed_storage.records.ids import Ints, time_of
from feed_storage.records.ties import ENDED, NEVER_BEGUN, REQUESTED, TieKey, TieState, TieStates, follows_between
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
    ON account = pair.value ->> 0 AND target = pair.value ->> 1 AND tie IN {LIST}"""


def is_blocked(db: Connection, account: int, target: int) -> bool:
    blocks = f"account = ? AND tie IN ({Tie.BLOCKS}, {Tie.BLOCKED_BY}) AND target = ? AND since > {ENDED}"
    return bool(db.execute(f"SELECT count(*) FROM ties WHERE {blocks}", (account, target)).get)


def read_ties(db: Connection, tie: Tie, pairs: Sequence[tuple[int, int]]) -> TieStates:
    """The pairs' ties of this kind, and their follows and blocks."""
    return _between(db, pairs, {tie, Tie.BLOCKS, Tie.BLOCKED_BY, Tie.FOLLOWS})


def _between(db: Connection, pairs: Collection[tuple[int, int]], ties: Collection[Tie]) -> TieStates:
    found = db.execute(_BETWEEN_PAIRS, (json.encode(list(pairs)).decode(), as_list(ties))).get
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
            unlist_follower(db, account, target)
    db.executemany("REPLACE INTO ties VALUES (?, ?, ?, ?, ?, ?)", sorted(rows))
    gained = Counter(account for (account,) in db.execute(_ADD_FOLLOWERS, [json.encode(sorted(followers)).decode()]))
    db.execute(_COUNT_FOLLOWERS, [json.encode(sorted(gained.items())).decode()])


def set_by_call(db: Connection, key: TieKey, since: int, change: Change) -> None:
    set_ties(db, {key: TieState(since, time_of(change.id), _get_tie(db, key).imported)})


def _cut_follow(db: Connection, key: TieKey, change: Change) -> None:
    """Even a follow that isn't stored gets the time, since an earlier export may have it."""
    set_by_call(db, key, _get_tie(db, key).since_once_cut, change)


def unlist_follower(db: Connection, follower: int, account: int) -> None:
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

    async def request(self, account: int, target: int, change: Change) -> TieState:
        def request(db: Connection) -> TieState:
            add_change(db, change)
            old = _get_tie(db, key := (account, Tie.FOLLOWS, target))
            if not (old.is_live or old.is_requested or is_blocked(db, account, target)):
                set_by_call(db, key, REQUESTED, change)
            return _get_tie(db, key)

        return await self.database.write(request)

    async def answer(self, account: int, requester: int, approve: bool, change: Change) -> TieState:
        def answer(db: Connection) -> TieState:
            add_change(db, change)
            if _get_tie(db, key := (requester, Tie.FOLLOWS, account)).is_requested:
                set_by_call(db, key, change.id if approve else NEVER_BEGUN, change)
            return _get_tie(db, key)

        return await self.database.write(answer)

    async def remove_follower(self, account: int, follower: int, change: Change) -> None:
        await write_with(self.database, change, lambda db: _cut_follow(db, (follower, Tie.FOLLOWS, account), change))

    async def requesters(self, account: int, after: int, limit: int) -> Ints:
        query = f"SELECT account FROM ties WHERE target = ? AND account > ? AND since = {REQUESTED} ORDER BY 1 LIMIT ?"
        return await self.database.column("account", query, account, after, limit)

    async def requested(self, account: int, after: int, limit: int) -> Ints:
        query = f"SELECT target FROM ties WHERE account = ? AND tie = ? AND target > ? AND since = {REQUESTED}"
        return await self.database.column("target", f"{query} ORDER BY 1 LIMIT ?", account, Tie.FOLLOWS, after, limit)

    async def between(self, pairs: Collection[tuple[int, int]], *ties: Tie) -> TieStates:
        return await self.database.read(lambda db: _between(db, pairs, ties))

    async def block(self, account: int, target: int, change: Change) -> None:
        def block(db: Connection) -> None:
            set_by_call(db, (account, Tie.BLOCKS, target), change.id, change)
            for key in follows_between(account, target):
                _cut_follow(db, key, change)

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
        return await self.database.column("target", query, account, tie, after, limit, touches=limit)

    async def followers(self, account: int, after: int, limit: int) -> Ints:
        query = "SELECT follower FROM followers WHERE account = ? AND follower > ? ORDER BY 1 LIMIT ?"
        return await self.database.column("follower", query, account, after, limit)

    async def follower_counts(self, accounts: Collection[int]) -> dict[int, int]:
        query = f"SELECT number, followers FROM accounts WHERE number IN {LIST}"
        return dict((await self.database.ints("number, followers", query, as_list(accounts))).T.tolist())

    async def _set(self, key: TieKey, since: int, change: Change) -> None:
        await write_with(self.database, change, lambda db: set_by_call(db, key, since, change))

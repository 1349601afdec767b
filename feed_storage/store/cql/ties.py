"""Follows, stored both ways, and blocks and mutes.

No clock and no lock orders these writes. Each is stamped a little above the rows that it read: an import least, then a
call that begins a tie, then one that ends it, and a block furthest. So of two that race, a call wins over an import,
and the call that takes away wins over the other, in every partition alike.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from feed_storage.records.changes import Change
from feed_storage.records.graph import Graph, Tie
from feed_storage.records.ids import Ints, time_of
from feed_storage.records.ties import ENDED, TieKey, TieState, TieStates, follows_between
from feed_storage.store.cql.database import Database, Write, pieces, side_by_side
from feed_storage.store.cql.lists import Lists, sizes_of
from feed_storage.store.cql.outbox import CqlOutbox

_IMPORTS, _BEGINS, _ENDS, _BLOCKS = 1, 2, 3, 1 << 20
# ScyllaDB takes 100 combinations of clustering keys in a query.
_TARGETS_IN_A_QUERY = 100 // len(Tie)


class Known(TieStates):
    """Ties as they were read, with the stamp of each."""

    def __init__(self, rows: Iterable[Sequence[Any]]) -> None:
        self.stamps: defaultdict[TieKey, int] = defaultdict(int)
        for account, tie, target, since, called, imported, stamp in rows:
            key = account, Tie(tie), target
            self[key], self.stamps[key] = TieState(since, called or 0, imported or 0), stamp

    def block_stamp(self, account: int, target: int) -> int:
        pairs = ((account, target), (target, account))
        return max(self.stamps[one, tie, other] for one, other in pairs for tie in Tie) + _BLOCKS


@dataclass
class CqlTies:
    database: Database
    lists: Lists
    outbox: CqlOutbox

    async def follow(self, account: int, targets: Collection[int], change: Change) -> list[int]:
        known = await self.read((account, target) for target in targets)
        refused = [target for target in targets if known.is_blocked(account, target)]
        writes: list[Write] = []
        for target in set(targets).difference(refused):
            old = known[key := (account, Tie.FOLLOWS, target)]
            writes += self._by_call(key, old.since if old.is_live else change.id, change, known.stamps[key] + _BEGINS)
        await self.outbox.commit(writes, change)
        return refused

    async def block(self, account: int, target: int, change: Change) -> None:
        known = await self.read([(account, target), (target, account)])
        stamp = known.block_stamp(account, target)
        writes = self._by_call((account, Tie.BLOCKS, target), change.id, change, stamp)
        # Even a follow that wasn't read is written, since one may be on its way, or in an export from before the block.
        for key in follows_between(account, target):
            writes += self._by_call(key, min(known[key].since, ENDED), change, stamp)
        await self.outbox.commit(writes, change)

    async def mute(self, account: int, target: int, change: Change) -> None:
        known = await self.read([(account, target)])
        await self.outbox.commit(self.beginning(known, (account, Tie.MUTES, target), change), change)

    async def show_less(self, account: int, target: int, change: Change) -> None:
        known = await self.read([(account, target)])
        await self.outbox.commit(self.beginning(known, (account, Tie.SHOWS_LESS, target), change), change)

    async def end(self, tie: Tie, account: int, target: int, change: Change) -> None:
        known, key = await self.read([(account, target)]), (account, tie, target)
        await self.outbox.commit(self._by_call(key, ENDED, change, known.stamps[key] + _ENDS), change)

    async def graph(self, account: int) -> Graph:
        rows = await self.database.rows("SELECT tie, target, since FROM ties WHERE account = ?", account)
        return Graph.of(*np.array(rows, np.int64).reshape(-1, 3).T)

    async def following(self, account: int, after: int, limit: int) -> Ints:
        return await self.targets(Tie.FOLLOWS, account, after, limit)

    async def targets(self, tie: Tie, account: int, after: int, limit: int) -> Ints:
        query = "SELECT account, target FROM ties WHERE account IN ? AND tie = ? AND target > ? AND since > 0"
        rows = await self.database.rows_of(f"{query} LIMIT ? ALLOW FILTERING", account, tie, after, limit)
        return np.array([target for (target,) in rows], np.int64)

    async def followers(self, account: int, after: int, limit: int) -> Ints:
        return await self.lists.followers.ascending(account, after, limit)

    async def follower_counts(self, accounts: Collection[int]) -> dict[int, int]:
        sizes = await sizes_of([self.lists.followers], accounts)
        return dict.fromkeys(accounts, 0) | {account: size for (_, account), size in sizes.items()}

    async def read(self, pairs: Iterable[tuple[int, int]]) -> Known:
        """All ties of a pair come from one query, so a block is seen together with its stamp on the follow."""
        targets: dict[int, list[int]] = {}
        for account, target in set(pairs):
            targets.setdefault(account, []).append(target)
        query = "SELECT account, tie, target, since, called, imported, writetime(since) FROM ties"
        query += " WHERE account = ? AND tie IN ? AND target IN ?"
        asked = [
            (account, list(Tie), some) for account in targets for some in pieces(targets[account], _TARGETS_IN_A_QUERY)
        ]
        found = await side_by_side(lambda values: self.database.rows(query, *values), asked)
        return Known(row for rows in found for row in rows)

    def beginning(self, known: Known, key: TieKey, change: Change) -> list[Write]:
        return self._by_call(key, change.id, change, known.stamps[key] + _BEGINS)

    def loading(self, known: Known, states: Mapping[TieKey, TieState], by_block: bool) -> list[Write]:
        """The writes of an import or a restore. With `by_block`, the follows among them are those that blocks end."""
        writes: list[Write] = []
        for key, state in states.items():
            account, tie, target = key
            is_cut = by_block and tie is Tie.FOLLOWS
            stamp = known.block_stamp(account, target) if is_cut else known.stamps[key] + _IMPORTS
            writes += self._setting(key, stamp, **state._asdict())
        return writes

    def _by_call(self, key: TieKey, since: int, change: Change, stamp: int) -> list[Write]:
        return self._setting(key, stamp, since=since, called=time_of(change.id))

    def _setting(self, key: TieKey, stamp: int, **columns: int) -> list[Write]:
        account, tie, target = key
        assignments = ", ".join(f"{column} = ?" for column in columns)
        update = f"UPDATE ties USING TIMESTAMP ? SET {assignments} WHERE account = ? AND tie = ? AND target = ?"
        writes: list[Write] = [(update, (stamp, *columns.values(), *key))]
        if tie is Tie.BLOCKS:
            writes.append((update, (stamp, *columns.values(), target, Tie.BLOCKED_BY, account)))
        if tie is Tie.FOLLOWS:
            writes += self.lists.followers.put(target, account, columns["since"] > ENDED, stamp)
        return writes

"""Follows, stored both ways, and blocks and mutes.

No clock and no lock orders these writes. Each is stamped a little above the rows that it read: an ending further than
a beginning, and a block furthest. So of two that race, the one that takes away wins, in every partition alike.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from feed_storage.records.changes import Change
from feed_storage.records.graph import Graph, Tie
from feed_storage.records.ids import Ints
from feed_storage.truth.cql.database import Database, Write, pieces, side_by_side
from feed_storage.truth.cql.lists import Lists, sizes_of
from feed_storage.truth.cql.outbox import CqlOutbox

# A block writes NEVER over a follow that it didn't see, in case one is on its way.
ENDED, NEVER = 0, -1
_BEGINS, _ENDS, _BLOCKS = 1, 2, 1 << 20
# ScyllaDB takes 100 combinations of clustering keys in a query.
_TARGETS_IN_A_QUERY = 100 // len(Tie)


class Held(NamedTuple):
    since: int = NEVER
    stamp: int = 0


class Known(dict[tuple[int, Tie, int], Held]):
    """Rows by account, tie and target."""

    def __missing__(self, key: tuple[int, Tie, int]) -> Held:
        return Held()

    def is_blocked(self, account: int, target: int) -> bool:
        return any(self[account, tie, target].since > ENDED for tie in (Tie.BLOCKS, Tie.BLOCKED_BY))


@dataclass
class CqlTies:
    database: Database
    lists: Lists
    outbox: CqlOutbox

    async def follow(self, account: int, targets: Collection[int], change: Change) -> list[int]:
        known = await self.read((account, target) for target in targets)
        refused = [target for target in targets if known.is_blocked(account, target)]
        new = [target for target in set(targets).difference(refused) if known[account, Tie.FOLLOWS, target].since <= 0]
        writes = [write for target in new for write in self.beginning(known, Tie.FOLLOWS, account, target, change.id)]
        await self.outbox.commit(writes, change)
        return refused

    async def block(self, account: int, target: int, change: Change) -> None:
        known = await self.read([(account, target), (target, account)])
        await self.outbox.commit(self.beginning(known, Tie.BLOCKS, account, target, change.id), change)

    async def mute(self, account: int, target: int, change: Change) -> None:
        known = await self.read([(account, target)])
        await self.outbox.commit(self.beginning(known, Tie.MUTES, account, target, change.id), change)

    async def show_less(self, account: int, target: int, change: Change) -> None:
        known = await self.read([(account, target)])
        await self.outbox.commit(self.beginning(known, Tie.SHOWS_LESS, account, target, change.id), change)

    async def end(self, tie: Tie, account: int, target: int, change: Change) -> None:
        known = await self.read([(account, target)])
        stamp = known[account, tie, target].stamp + _ENDS
        await self.outbox.commit(self.setting(tie, account, target, ENDED, stamp), change)

    async def graph(self, account: int) -> Graph:
        rows = await self.database.rows("SELECT tie, target, since FROM ties WHERE account = ?", account)
        return Graph.of(*np.array(rows, np.int64).reshape(-1, 3).T)

    async def following(self, account: int, after: int, limit: int) -> Ints:
        return await self.targets(Tie.FOLLOWS, account, after, limit)

    async def targets(self, tie: Tie, account: int, after: int, limit: int) -> Ints:
        query = "SELECT account, target FROM ties WHERE account IN ? AND tie = ? AND target > ? AND since > 0"
        rows = await self.database.rows_of(f"{query} PER PARTITION LIMIT ? ALLOW FILTERING", account, tie, after, limit)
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
        query = "SELECT account, tie, target, since, writetime(since) FROM ties"
        query += " WHERE account = ? AND tie IN ? AND target IN ?"
        asked = [
            (account, list(Tie), some) for account in targets for some in pieces(targets[account], _TARGETS_IN_A_QUERY)
        ]
        found = await side_by_side(lambda values: self.database.rows(query, *values), asked)
        return Known({(row[0], Tie(row[1]), row[2]): Held(*row[3:]) for rows in found for row in rows})

    def beginning(self, known: Known, tie: Tie, account: int, target: int, since: int) -> list[Write]:
        if tie is not Tie.BLOCKS:
            return self.setting(tie, account, target, since, known[account, tie, target].stamp + _BEGINS)
        pairs = ((account, target), (target, account))
        stamp = max(known[one, any_tie, other].stamp for one, other in pairs for any_tie in Tie) + _BLOCKS
        writes = self.setting(tie, account, target, since, stamp)
        for one, other in pairs:
            writes += self.setting(Tie.FOLLOWS, one, other, min(known[one, Tie.FOLLOWS, other].since, ENDED), stamp)
        return writes

    def setting(self, tie: Tie, account: int, target: int, since: int, stamp: int) -> list[Write]:
        update = "UPDATE ties USING TIMESTAMP ? SET since = ? WHERE account = ? AND tie = ? AND target = ?"
        writes: list[Write] = [(update, (stamp, since, account, tie, target))]
        if tie is Tie.BLOCKS:
            writes.append((update, (stamp, since, target, Tie.BLOCKED_BY, account)))
        if tie is Tie.FOLLOWS:
            writes += self.lists.followers.put(target, account, since > ENDED, stamp)
        return writes

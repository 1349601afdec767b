"""Imported follows, blocks and mutes, a few thousand to a commit."""

from collections.abc import Sequence
from dataclasses import dataclass

from feed_storage.records.changes import Change
from feed_storage.records.graph import Tie
from feed_storage.truth.cql.database import Write
from feed_storage.truth.cql.import_turns import ImportTurns, distinct
from feed_storage.truth.cql.ties import ENDED, NEVER, CqlTies
from feed_storage.truth.tie_imports import NewTie


@dataclass
class CqlTieImports:
    turns: ImportTurns
    ties: CqlTies

    async def add(self, tie: Tie, ties: Sequence[NewTie], change: Change) -> tuple[int, int]:
        pairs = [(account, target) for account, target, _ in ties]
        while True:
            turn = await self.turns.settle()
            known = await self.ties.read(pairs + [pair[::-1] for pair in pairs if tie is Tie.BLOCKS])
            new = {(account, target): since for account, target, since in reversed(ties)}
            new = {pair: since for pair, since in new.items() if known[pair[0], tie, pair[1]].since == NEVER}
            ruled_out = {pair for pair in new if tie is Tie.FOLLOWS and known.is_blocked(*pair)}
            writes: list[Write] = []
            for pair, since in new.items():
                writes += self.ties.beginning(known, tie, *pair, ENDED if pair in ruled_out else since)
            added = len(new) - len(ruled_out)
            if not new or await self.turns.commit(turn, distinct(writes), change, tie is Tie.FOLLOWS and added > 0):
                return added, len(ruled_out)

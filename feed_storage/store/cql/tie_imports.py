"""Imported follows, blocks and mutes, a few thousand to a commit."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from feed_storage.records.changes import Change
from feed_storage.records.graph import Tie
from feed_storage.store.cql.import_turns import ImportTurns, distinct
from feed_storage.store.cql.ties import CqlTies
from feed_storage.store.tie_imports import ImportedTie, Result, TieMerge, pairs_to_read


@dataclass
class CqlTieImports:
    turns: ImportTurns
    ties: CqlTies

    async def add(self, tie: Tie, ties: Sequence[ImportedTie], change: Change) -> Counter[Result]:
        while True:
            turn = await self.turns.settle()
            known = await self.ties.read(pairs_to_read(tie, ties))
            merge = TieMerge(tie, ties, known)
            writes = distinct(self.ties.loading(known, merge.changed, by_block=tie is Tie.BLOCKS))
            if not writes or await self.turns.commit(turn, writes, change, merge.outdates_feeds):
                return merge.results

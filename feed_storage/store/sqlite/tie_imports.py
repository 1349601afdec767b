"""Imported follows, blocks and mutes, a few thousand to a transaction."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from feed_storage.records.changes import Change
from feed_storage.records.graph import Tie
from feed_storage.store.sqlite.database import Connection, Database
from feed_storage.store.sqlite.outbox import add_change, outdate_feeds
from feed_storage.store.sqlite.ties import read_ties, set_ties
from feed_storage.store.tie_imports import ImportedTie, Result, TieMerge, pairs_to_read


@dataclass
class SqliteTieImports:
    database: Database

    async def add(self, tie: Tie, ties: Sequence[ImportedTie], change: Change) -> Counter[Result]:
        def add(db: Connection) -> Counter[Result]:
            merge = TieMerge(tie, ties, read_ties(db, tie, pairs_to_read(tie, ties)))
            if merge.changed:
                set_ties(db, merge.changed)
                add_change(db, change)
            if merge.outdates_feeds:
                outdate_feeds(db)
            return merge.results

        return await self.database.write(add)

"""Imported follows, blocks and mutes, a few thousand to a transaction."""

from collections.abc import Sequence
from dataclasses import dataclass

from feed_storage.records.changes import Change
from feed_storage.records.graph import Tie
from feed_storage.truth.sqlite.database import Connection, Database
from feed_storage.truth.sqlite.outbox import add_change, outdate_feeds
from feed_storage.truth.sqlite.ties import add_block, add_follow, set_tie
from feed_storage.truth.tie_imports import NewTie


def _add_tie(db: Connection, tie: Tie, new: NewTie) -> bool:
    if tie is Tie.BLOCKS:
        add_block(db, *new)
    elif tie is Tie.MUTES:
        set_tie(db, tie, *new)
    elif not add_follow(db, *new):
        set_tie(db, tie, new.account, new.target, since=0)
        return False
    return True


@dataclass
class SqliteTieImports:
    database: Database

    async def add(self, tie: Tie, ties: Sequence[NewTie], change: Change) -> tuple[int, int]:
        def add(db: Connection) -> tuple[int, int]:
            known = "SELECT 1 FROM ties WHERE account = ? AND tie = ? AND target = ?"
            added = [
                _add_tie(db, tie, new) for new in ties if not db.execute(known, (new.account, tie, new.target)).get
            ]
            if added:
                add_change(db, change)
            if tie is Tie.FOLLOWS and any(added):
                outdate_feeds(db)
            return added.count(True), added.count(False)

        return await self.database.write(add)

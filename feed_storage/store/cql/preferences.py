"""Viewers' muted words, followed tags, languages and choice about replies, in one partition for each account."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec import convert
from msgspec.structs import astuple

from feed_storage.records.changes import Change
from feed_storage.records.preferences import Preference
from feed_storage.store.cql.database import FIRST, Database, Write
from feed_storage.store.cql.outbox import CqlOutbox

PREFERENCE_COLUMNS = "account, kind, name, value, until"


def as_preference(row: Sequence[Any]) -> Preference | None:
    """A partition whose rows have all been deleted still gives one, which has only the account."""
    return convert(tuple(row), Preference) if row[1] else None


def putting_preference(row: Preference, stamp: int = FIRST) -> Write:
    insert = f"INSERT INTO preferences ({PREFERENCE_COLUMNS}) VALUES (?, ?, ?, ?, ?) USING TIMESTAMP ?"
    return insert, (*astuple(row), stamp)


@dataclass
class CqlPreferences:
    database: Database
    outbox: CqlOutbox

    async def get(self, accounts: Collection[int]) -> list[Preference]:
        rows = await self.database.rows_for(
            f"SELECT {PREFERENCE_COLUMNS} FROM preferences WHERE account IN ?", accounts
        )
        return list(filter(None, map(as_preference, rows)))

    async def update(
        self, account: int, put: Collection[Preference], drop: Collection[Preference], change: Change
    ) -> None:
        # The timestamp of a deletion can't be read back, so the partition keeps that of its last write.
        last = await self.database.row("SELECT last_stamp FROM preferences WHERE account = ? LIMIT 1", account)
        stamp = ((last and last[0]) or FIRST) + 1
        delete = "DELETE FROM preferences USING TIMESTAMP ? WHERE account = ? AND kind = ? AND name = ?"
        writes: list[Write] = [
            ("UPDATE preferences USING TIMESTAMP ? SET last_stamp = ? WHERE account = ?", (stamp, stamp, account)),
            *((delete, (stamp, account, row.kind, row.name)) for row in drop),
            *(putting_preference(row, stamp) for row in put),
        ]
        await self.outbox.commit(writes, change)

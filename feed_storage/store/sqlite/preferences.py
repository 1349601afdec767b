"""Viewers' muted words, followed tags, languages and choice about replies."""

from collections.abc import Collection
from dataclasses import dataclass

from msgspec import json
from msgspec.structs import astuple

from feed_storage.records.changes import Change
from feed_storage.records.preferences import Preference
from feed_storage.store.sqlite.database import LIST, Connection, Database, as_list
from feed_storage.store.sqlite.outbox import write_with

PUT_PREFERENCE = "REPLACE INTO preferences VALUES (?, ?, ?, ?, ?)"
_GET = f"""
    SELECT json_group_array(json_array(account, kind, name, value, until) ORDER BY account, kind, name)
    FROM preferences WHERE account IN {LIST}"""


@dataclass
class SqlitePreferences:
    database: Database

    async def get(self, accounts: Collection[int]) -> list[Preference]:
        [(rows,)] = await self.database.rows(_GET, as_list(accounts))
        return json.decode(rows, type=list[Preference])

    async def update(
        self, account: int, put: Collection[Preference], drop: Collection[Preference], change: Change
    ) -> None:
        def update(db: Connection) -> None:
            delete = "DELETE FROM preferences WHERE account = ? AND kind = ? AND name = ?"
            db.executemany(delete, [(account, row.kind, row.name) for row in drop])
            db.executemany(PUT_PREFERENCE, map(astuple, put))

        await write_with(self.database, change, update)

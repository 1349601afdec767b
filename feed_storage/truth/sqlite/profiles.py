"""Accounts' profiles."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from msgspec import json

from feed_storage.records.changes import Change
from feed_storage.records.profiles import Profile
from feed_storage.truth.sqlite.database import LIST, Connection, Database, as_list
from feed_storage.truth.sqlite.outbox import add_change


@dataclass
class SqliteProfiles:
    database: Database

    async def get(self, accounts: Collection[int]) -> dict[int, Profile]:
        rows = await self.database.rows(f"SELECT * FROM profiles WHERE account IN {LIST}", as_list(accounts))
        return {account: json.decode(fields, type=Profile) for account, fields in rows}

    async def update(self, account: int, fields: Mapping[str, object], change: Change) -> None:
        def update(db: Connection) -> None:
            upsert = "INSERT INTO profiles VALUES (?1, ?2) ON CONFLICT DO UPDATE SET fields = json_patch(fields, ?2)"
            db.execute(upsert, (account, json.encode(fields).decode()))
            add_change(db, change)

        await self.database.write(update)

"""Accounts' profiles."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from msgspec import json

from feed_storage.records.changes import Change
from feed_storage.records.profiles import Profile, ProfileFields
from feed_storage.store.sqlite.database import LIST, Connection, Database, as_list
from feed_storage.store.sqlite.outbox import add_change


@dataclass
class SqliteProfiles:
    database: Database

    async def get(self, accounts: Collection[int]) -> dict[int, Profile]:
        return {account: Profile.of(fields) for account, fields in (await self.stored(accounts)).items()}

    async def stored(self, accounts: Collection[int]) -> dict[int, ProfileFields]:
        query = f"SELECT * FROM profiles WHERE account IN {LIST}"
        rows = await self.database.rows(query, as_list(accounts), touches=len(accounts))
        return {account: json.decode(fields) for account, fields in rows}

    async def update(self, fields: Mapping[int, ProfileFields], change: Change) -> None:
        upsert = "INSERT INTO profiles VALUES (?1, ?2) ON CONFLICT DO UPDATE SET fields = json_patch(fields, ?2)"
        rows = [(account, json.encode(each).decode()) for account, each in fields.items()]

        def update(db: Connection) -> None:
            db.executemany(upsert, rows)
            add_change(db, change)

        await self.database.write(update)

    async def post_counts(self, accounts: Collection[int]) -> dict[int, int]:
        """Triggers keep them: see `migrations/2.sql`."""
        return dict(await self.database.rows(f"SELECT * FROM post_counts WHERE account IN {LIST}", as_list(accounts)))

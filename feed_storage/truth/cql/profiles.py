"""Accounts' profiles, a row for each field, so that changes to different fields can't undo each other."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from msgspec import convert, json

from feed_storage.records.changes import Change
from feed_storage.records.profiles import Profile
from feed_storage.truth.cql.database import Database, Write
from feed_storage.truth.cql.outbox import CqlOutbox


def setting_profile(account: int, fields: Mapping[str, object], stamp: int) -> list[Write]:
    update = "UPDATE profiles USING TIMESTAMP ? SET value = ? WHERE account = ? AND field = ?"
    return [(update, (stamp, json.encode(value), account, field)) for field, value in fields.items()]


@dataclass
class CqlProfiles:
    database: Database
    outbox: CqlOutbox

    async def get(self, accounts: Collection[int]) -> dict[int, Profile]:
        fields: dict[int, dict[str, object]] = {}
        query = "SELECT account, field, value FROM profiles WHERE account IN ?"
        for account, field, value in await self.database.rows_for(query, accounts):
            fields.setdefault(account, {})[field] = json.decode(value)
        return {account: convert(each, Profile) for account, each in fields.items()}

    async def update(self, account: int, fields: Mapping[str, object], change: Change) -> None:
        stamps = await self.database.rows("SELECT writetime(value) FROM profiles WHERE account = ?", account)
        await self.outbox.commit(setting_profile(account, fields, max(stamps, default=[0])[0] + 1), change)

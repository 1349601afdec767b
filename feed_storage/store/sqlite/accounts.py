"""Account IDs and their numbers."""

from collections.abc import Collection
from dataclasses import dataclass

from msgspec import json

from feed_storage.store.sqlite.database import LIST, Database, as_list


@dataclass
class SqliteAccounts:
    database: Database

    async def intern(self, names: Collection[str]) -> dict[str, int]:
        known = await self.numbers(names)
        if new := [name for name in dict.fromkeys(names) if name not in known]:
            insert = "INSERT OR IGNORE INTO accounts (name) SELECT value FROM json_each(?)"
            await self.database.write(lambda db: db.execute(insert, [as_list(new)]).fetchall())
            known |= await self.numbers(new)
        return known

    async def numbers(self, names: Collection[str]) -> dict[str, int]:
        # As one value, because each row that SQLite hands over must win the GIL again.
        query = f"SELECT json_group_object(name, number) FROM accounts WHERE name IN {LIST}"
        [(found,)] = await self.database.rows(query, as_list(names))
        return json.decode(found, type=dict[str, int])

    async def names(self, numbers: Collection[int]) -> dict[int, str]:
        query = f"SELECT number, name FROM accounts WHERE number IN {LIST}"
        return dict(await self.database.rows(query, as_list(numbers)))

"""Packed feature rows, and how much of the history they reflect."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from feed_storage.truth.sqlite.database import Connection, Database, as_list


def _put(db: Connection, rows: Mapping[bytes, bytes]) -> None:
    db.executemany("REPLACE INTO feature_rows VALUES (?, ?)", list(rows.items()))


@dataclass
class SqliteFeatureRows:
    database: Database

    async def get(self, keys: Collection[bytes]) -> dict[bytes, bytes]:
        query = "SELECT key, row FROM feature_rows WHERE key IN (SELECT unhex(value) FROM json_each(?))"
        return dict(await self.database.rows(query, as_list([key.hex() for key in keys])))

    async def put(self, rows: Mapping[bytes, bytes]) -> None:
        await self.database.write(lambda db: _put(db, rows))

    async def position(self) -> int:
        [(position,)] = await self.database.rows("SELECT value FROM counters WHERE name = 'features'")
        return int(position)

    async def advance(self, rows: Mapping[bytes, bytes], old: int, new: int) -> bool:
        def advance(db: Connection) -> bool:
            db.execute("UPDATE counters SET value = ? WHERE name = 'features' AND value = ?", (new, old))
            if not db.changes():
                return False
            _put(db, rows)
            return True

        return await self.database.write(advance)

"""Small shared values."""

from dataclasses import dataclass

from feed_storage.store.sqlite.database import Connection, Database

_GET = "SELECT value FROM documents WHERE name = ?"


@dataclass
class SqliteDocuments:
    database: Database

    async def get(self, name: str) -> bytes | None:
        rows = await self.database.poll(_GET, name)
        return rows[0][0] if rows else None

    async def swap(self, name: str, old: bytes | None, new: bytes) -> bool:
        def swap(db: Connection) -> bool:
            if db.execute(_GET, [name]).get != old:
                return False
            db.execute("REPLACE INTO documents VALUES (?, ?)", (name, new))
            return True

        return await self.database.write(swap)

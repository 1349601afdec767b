"""Small shared values."""

from dataclasses import dataclass

from feed_storage.store.sqlite.database import Connection, Database


def _get(db: Connection, name: str) -> bytes | None:
    value: bytes | None = db.execute("SELECT value FROM documents WHERE name = ?", [name]).get
    return value


@dataclass
class SqliteDocuments:
    database: Database

    async def get(self, name: str) -> bytes | None:
        return await self.database.read(lambda db: _get(db, name))

    async def swap(self, name: str, old: bytes | None, new: bytes) -> bool:
        def swap(db: Connection) -> bool:
            if _get(db, name) != old:
                return False
            db.execute("REPLACE INTO documents VALUES (?, ?)", (name, new))
            return True

        return await self.database.write(swap)

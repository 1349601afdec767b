"""Small values that change by compare-and-set: the callers' documents, and the store's own registers."""

import secrets
from dataclasses import dataclass

from feed_storage.store.cql.database import Database


@dataclass
class CqlDocuments:
    database: Database

    async def get(self, name: str) -> bytes | None:
        row = await self.database.row("SELECT value FROM documents WHERE name = ?", name)
        return row[0] if row else None

    async def swap(self, name: str, old: bytes | None, new: bytes) -> bool:
        if old is None:
            return await self.database.decide(
                "INSERT INTO documents (name, value) VALUES (?, ?) IF NOT EXISTS", name, new
            )
        return await self.database.decide("UPDATE documents SET value = ? WHERE name = ? IF value = ?", new, name, old)


@dataclass
class Register:
    database: Database
    name: str

    async def read(self) -> tuple[int, bytes]:
        """The version and the value. Version 0 has never been written."""
        row = await self.database.row("SELECT version, value FROM registers WHERE name = ?", self.name)
        return (row[0], row[1]) if row else (0, b"")

    async def swap(self, version: int, value: bytes) -> bool:
        """Writes the next version. False if that is another writer's, or has been replaced already."""
        writer = secrets.token_bytes(8)
        if version:
            update = "UPDATE registers SET version = ?, value = ?, writer = ? WHERE name = ? IF version = ?"
            won = await self.database.contend(update, version + 1, value, writer, self.name, version)
        else:
            insert = "INSERT INTO registers (version, value, writer, name) VALUES (1, ?, ?, ?) IF NOT EXISTS"
            won = await self.database.contend(insert, value, writer, self.name)
        return won or await self.database.decided_row("SELECT writer FROM registers WHERE name = ?", self.name) == (
            writer,
        )

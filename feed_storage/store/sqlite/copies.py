"""The versions of an app's posts, and what was taken away before the post arrived."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from msgspec import msgpack
from msgspec.structs import replace

from feed_storage.records.copies import Copy, Removal
from feed_storage.store.sqlite.database import LIST, Connection, Database, as_list

_COPY = msgpack.Decoder(Copy)


def read_copies(db: Connection, external_ids: Collection[str]) -> dict[str, Copy]:
    rows = db.execute(f"SELECT external_id, copy FROM copies WHERE external_id IN {LIST}", [as_list(external_ids)])
    return {external_id: _COPY.decode(copy) for external_id, copy in rows}


def write_copy(db: Connection, copy: Copy) -> None:
    row = (copy.external_id, copy.author, copy.awaits, msgpack.encode(copy))
    db.execute("REPLACE INTO copies VALUES (?, ?, ?, ?)", row)


def read_removals(db: Connection, digests: Collection[bytes]) -> dict[bytes, Removal]:
    query = "SELECT removals.* FROM json_each(?) CROSS JOIN removals ON digest = unhex(value)"
    rows = db.execute(query, [as_list([digest.hex() for digest in digests])])
    return {digest: Removal(*removal) for digest, *removal in rows}


@dataclass
class SqliteCopies:
    database: Database

    async def get(self, external_ids: Collection[str]) -> dict[str, Copy]:
        return await self.database.read(lambda db: read_copies(db, external_ids))

    async def swap(self, copy: Copy) -> Copy | None:
        def swap(db: Connection) -> Copy | None:
            stored = read_copies(db, [copy.external_id]).get(copy.external_id)
            if (stored.writes if stored else 0) != copy.writes:
                return None
            write_copy(db, written := replace(copy, writes=copy.writes + 1))
            return written

        return await self.database.write(swap)

    async def awaiting(self, external_ids: Collection[str]) -> list[str]:
        query = f"SELECT external_id FROM copies WHERE awaits IN {LIST} AND awaits != ''"
        return [external_id for (external_id,) in await self.database.rows(query, as_list(external_ids))]

    async def by_author(self, author: int, limit: int) -> list[str]:
        rows = await self.database.rows("SELECT external_id FROM copies WHERE author = ? LIMIT ?", author, limit)
        return [external_id for (external_id,) in rows]

    async def drop(self, author: int, external_ids: Collection[str]) -> None:
        delete = f"DELETE FROM copies WHERE author = ? AND external_id IN {LIST}"
        await self.database.write(lambda db: db.execute(delete, (author, as_list(external_ids))).fetchall())

    async def removals(self, digests: Collection[bytes]) -> dict[bytes, Removal]:
        return await self.database.read(lambda db: read_removals(db, digests))

    async def note(self, digests: Collection[bytes], fields: Mapping[str, int], external_id: str = "") -> None:
        upsert = (
            f"INSERT INTO removals (digest, {', '.join(fields)}) VALUES (?{', ?' * len(fields)})"
            f" ON CONFLICT DO UPDATE SET {', '.join(f'{field} = excluded.{field}' for field in fields)}"
        )
        rows = [(digest, *fields.values()) for digest in digests]
        await self.database.write(lambda db: db.executemany(upsert, rows).fetchall())

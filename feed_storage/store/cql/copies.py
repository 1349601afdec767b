"""The versions of an app's posts, and what was taken away before the post arrived."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from msgspec import msgpack
from msgspec.structs import replace

from feed_storage.records.copies import Copy, Removal
from feed_storage.store.cql.claims import EXTERNAL
from feed_storage.store.cql.creating import Creator
from feed_storage.store.cql.database import Database, Write, side_by_side

COPY = msgpack.Decoder(Copy)
_STOP_AWAITING = "DELETE FROM awaiting_copies WHERE awaits = ? AND external_id = ?"


def as_removal(row: tuple[int | None, ...]) -> Removal:
    return Removal(*(value or 0 for value in row))


def noting(digest: bytes, fields: Mapping[str, int]) -> Write:
    update = f"UPDATE removals SET {', '.join(f'{field} = ?' for field in fields)} WHERE digest = ?"
    return update, (*fields.values(), digest)


async def store_copy(database: Database, copy: Copy, instead_of: int) -> bool:
    """`instead_of` is the `writes` of the stored copy, or 0. The indexes come first, so they never miss a copy."""
    indexes: list[Write] = []
    if not instead_of:
        indexes.append(
            ("INSERT INTO authors_copies (author, external_id) VALUES (?, ?)", (copy.author, copy.external_id))
        )
    if copy.awaits:
        insert = "INSERT INTO awaiting_copies (awaits, external_id) VALUES (?, ?)"
        indexes.append((insert, (copy.awaits, copy.external_id)))
    await database.apply(indexes)
    values = copy.writes, msgpack.encode(copy), copy.external_id
    if instead_of:
        update = "UPDATE copies SET writes = ?, copy = ? WHERE external_id = ? IF writes = ?"
        won = await database.contend(update, *values, instead_of)
    else:
        won = await database.contend(
            "INSERT INTO copies (writes, copy, external_id) VALUES (?, ?, ?) IF NOT EXISTS", *values
        )
    return won or await database.decided_row("SELECT copy FROM copies WHERE external_id = ?", values[2]) == (values[1],)


@dataclass
class CqlCopies:
    database: Database
    creator: Creator

    async def get(self, external_ids: Collection[str]) -> dict[str, Copy]:
        rows = await self.database.rows_for("SELECT external_id, copy FROM copies WHERE external_id IN ?", external_ids)
        return {external_id: COPY.decode(copy) for external_id, copy in rows}

    async def swap(self, copy: Copy) -> Copy | None:
        written = replace(copy, writes=copy.writes + 1)
        before = (await self.get([copy.external_id])).get(copy.external_id) if copy.writes else None
        if not await store_copy(self.database, written, copy.writes):
            return None
        if before and before.awaits not in ("", copy.awaits):
            await self.database.write(_STOP_AWAITING, before.awaits, copy.external_id)
        if copy.is_pending:
            await self._end_claim(copy.external_id)
        return written

    async def awaiting(self, external_ids: Collection[str]) -> list[str]:
        query = "SELECT awaits, external_id FROM awaiting_copies WHERE awaits IN ?"
        rows = await self.database.rows_for(query, external_ids)
        copies = await self.get([external_id for _, external_id in rows])
        return [name for awaits, name in rows if name in copies and copies[name].awaits == awaits]

    async def by_author(self, author: int, limit: int) -> list[str]:
        rows = await self.database.rows(
            "SELECT external_id FROM authors_copies WHERE author = ? LIMIT ?", author, limit
        )
        return [external_id for (external_id,) in rows]

    async def drop(self, author: int, external_ids: Collection[str]) -> None:
        copies = [copy for copy in (await self.get(external_ids)).values() if copy.author == author]
        await self.database.apply((_STOP_AWAITING, (copy.awaits, copy.external_id)) for copy in copies if copy.awaits)
        delete = "DELETE FROM copies WHERE external_id = ? IF EXISTS"
        await side_by_side(lambda copy: self.database.contend(delete, copy.external_id), copies)
        unlist = "DELETE FROM authors_copies WHERE author = ? AND external_id = ?"
        await self.database.apply((unlist, (author, external_id)) for external_id in external_ids)

    async def removals(self, digests: Collection[bytes]) -> dict[bytes, Removal]:
        query = "SELECT digest, deleted, audience, erased FROM removals WHERE digest IN ?"
        return {row[0]: as_removal(row[1:]) for row in await self.database.rows_for(query, digests)}

    async def note(self, digests: Collection[bytes], fields: Mapping[str, int], external_id: str = "") -> None:
        await self.database.apply(noting(digest, fields) for digest in digests)
        if external_id:
            await self._end_claim(external_id)

    async def _end_claim(self, external_id: str) -> None:
        """Completes or aborts any write that has claimed this external ID.

        An import claims its IDs before it checks these tables, so it may not have seen our write.
        """
        for claim in (await self.creator.claims.read([EXTERNAL + external_id])).values():
            await self.creator.post_of(claim)

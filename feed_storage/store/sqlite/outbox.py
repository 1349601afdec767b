"""Unfinished changes, dead letters, and the authors whom readers must pull."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from msgspec import msgpack

from feed_storage.records.changes import OUTBOX_SHARDS, WHOLE, Change, DeadLetter, Share
from feed_storage.records.ids import NO_INTS, SEQUENCE_BITS, Ints
from feed_storage.store.sqlite.database import LIST, Connection, Database, as_list


def add_change(db: Connection, change: Change) -> None:
    insert = "INSERT INTO outbox (id, change, author) VALUES (?, ?, ?)"
    db.execute(insert, (change.id, msgpack.encode(change), change.author))


def outdate_feeds(db: Connection) -> None:
    db.execute("UPDATE counters SET value = value + 1 WHERE name = 'feeds'")


def _change_pulled_authors(db: Connection, sql: str, *values: int | str) -> None:
    db.execute(sql, values)
    if db.changes():
        db.execute("UPDATE counters SET value = value + 1 WHERE name = 'pulled_authors'")


async def write_with(database: Database, change: Change, transaction: Callable[[Connection], None]) -> None:
    def write(db: Connection) -> None:
        add_change(db, change)
        transaction(db)

    await database.write(write)


@dataclass
class SqliteOutbox:
    database: Database

    async def pending(self, limit: int, after: int = 0, share: Share = WHOLE) -> Ints:
        shard = f"(id >> {SEQUENCE_BITS}) % {OUTBOX_SHARDS}"
        query = f"SELECT id FROM outbox WHERE id > ? AND NOT dead AND {shard} % ? = ? ORDER BY id LIMIT ?"
        if not await self.database.poll("SELECT 1 FROM outbox WHERE id > ? LIMIT 1", after):
            return NO_INTS
        return await self.database.column("id", query, after, share.workers, share.rank, limit)

    async def size(self) -> int:
        [(size,)] = await self.database.rows("SELECT count(*) FROM outbox WHERE NOT dead")
        return int(size)

    async def get(self, ids: Collection[int]) -> list[Change]:
        rows = await self.database.rows(f"SELECT change FROM outbox WHERE id IN {LIST} ORDER BY id", as_list(ids))
        return [msgpack.decode(change, type=Change) for (change,) in rows]

    async def finish(self, ids: Collection[int]) -> None:
        def finish(db: Connection) -> None:
            keep = f"INSERT OR IGNORE INTO finished_changes SELECT id, change FROM outbox WHERE id IN {LIST}"
            db.execute(keep, [as_list(ids)])
            delete = f"DELETE FROM outbox WHERE id IN {LIST}"
            _change_pulled_authors(db, f"{delete} AND cause IS NOT NULL", as_list(ids))
            db.execute(delete, [as_list(ids)])

        await self.database.write(finish)

    async def since(self, after: int, limit: int) -> list[Change]:
        query = """
            SELECT id, change FROM outbox WHERE id > ?1
            UNION ALL SELECT id, change FROM finished_changes WHERE id > ?1 ORDER BY id LIMIT ?2"""
        return [msgpack.decode(change, type=Change) for _, change in await self.database.rows(query, after, limit)]

    async def forget(self, before: int) -> None:
        delete = "DELETE FROM finished_changes WHERE id < ?"
        await self.database.write(lambda db: db.execute(delete, [before]).fetchall())

    async def bury(self, change: int, cause: str) -> None:
        update = "UPDATE outbox SET dead = 1, cause = ? WHERE id = ?"
        await self.database.write(lambda db: _change_pulled_authors(db, update, cause, change))

    async def dead_letters(self) -> list[DeadLetter]:
        query = "SELECT id, author, cause FROM outbox WHERE cause IS NOT NULL AND dead ORDER BY id"
        return [DeadLetter(*row) for row in await self.database.rows(query)]

    async def retry(self, ids: Collection[int]) -> None:
        update = f"UPDATE outbox SET dead = 0 WHERE id IN {LIST}"
        await self.database.write(lambda db: db.execute(update, [as_list(ids)]).fetchall())

    async def add_celebrities(self, authors: Collection[int]) -> None:
        insert = "INSERT OR IGNORE INTO celebrities SELECT value FROM json_each(?)"
        await self.database.write(lambda db: _change_pulled_authors(db, insert, as_list(authors)))

    async def celebrities(self) -> Ints:
        return await self.database.column("author", "SELECT author FROM celebrities ORDER BY author")

    async def undelivered_authors(self) -> Ints:
        return await self.database.column("author", "SELECT DISTINCT author FROM outbox WHERE cause IS NOT NULL")

    async def versions(self) -> tuple[int, int]:
        counters = dict(await self.database.poll("SELECT name, value FROM counters"))
        return counters["pulled_authors"], counters["feeds"]

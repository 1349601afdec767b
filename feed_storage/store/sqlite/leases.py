"""Leases on ID generators."""

from dataclasses import dataclass

from feed_storage.errors import Unavailable
from feed_storage.records.ids import LEASED_GENERATORS, id_at
from feed_storage.store.sqlite.database import Connection, Database


@dataclass
class SqliteLeases:
    database: Database

    async def acquire(self, holder: str, now: int, until: int) -> tuple[int, int]:
        def acquire(db: Connection) -> tuple[int, int]:
            taken = {row[0] for row in db.execute("SELECT generator FROM leases WHERE until >= ?", [now])}
            generator = next((free for free in LEASED_GENERATORS if free not in taken), None)
            if generator is None:
                raise Unavailable(f"all {len(LEASED_GENERATORS)} ID generators are leased")
            settled = max(id_at(now) - 1, db.execute("SELECT max(settled) FROM leases").get or 0)
            db.execute("REPLACE INTO leases VALUES (?, ?, ?, ?)", (generator, holder, until, settled))
            return generator, settled

        return await self.database.write(acquire)

    async def renew(self, generator: int, holder: str, until: int, settled: int) -> bool:
        def renew(db: Connection) -> bool:
            update = "UPDATE leases SET until = ?, settled = ? WHERE generator = ? AND holder = ?"
            db.execute(update, (until, settled, generator, holder))
            return db.changes() == 1

        return await self.database.write(renew)

    async def settled(self, now: int, other_than: str) -> int | None:
        query = "SELECT min(settled) FROM leases WHERE until >= ? AND holder != ?"
        settled: int | None = (await self.database.poll(query, now, other_than))[0][0]
        return settled

"""Leases on ID generators: each decided in a register of its own, and copied to one partition for readers."""

from dataclasses import dataclass

from msgspec import msgpack

from feed_storage.errors import Unavailable
from feed_storage.records.ids import LEASED_GENERATORS, id_at
from feed_storage.store.cql.database import Database
from feed_storage.store.cql.registers import Register
from feed_storage.store.cql.slotted_queue import SlottedQueue, lowest_settled


@dataclass
class CqlLeases:
    database: Database
    outbox: SlottedQueue

    async def acquire(self, holder: str, now: int, until: int) -> tuple[int, int]:
        leases = await self.database.rows("SELECT generator, until, settled FROM leases WHERE part = 0")
        taken = {generator for generator, held_until, _ in leases if held_until >= now}
        # Also above the outbox's low mark, or a holder with a slow clock would write rows that readers no longer scan.
        floor = max(id_at(now) - 1, await self.outbox.low_mark(), *(settled for *_, settled in leases))
        for generator in (free for free in LEASED_GENERATORS if free not in taken):
            version, _, held_until, settled = await self._read(generator)
            if held_until < now and await self._swap(generator, version, holder, until, max(floor, settled)):
                return generator, max(floor, settled)
        raise Unavailable(f"all {len(LEASED_GENERATORS)} ID generators are leased")

    async def renew(self, generator: int, holder: str, until: int, settled: int) -> bool:
        while True:
            version, held_by, *_ = await self._read(generator)
            if held_by != holder:
                return False
            if await self._swap(generator, version, holder, until, settled):
                return True

    async def settled(self, now: int, other_than: str) -> int | None:
        return await lowest_settled(self.database, now, other_than)

    async def _read(self, generator: int) -> tuple[int, str, int, int]:
        version, value = await Register(self.database, f"lease {generator}").read()
        holder, until, settled = msgpack.decode(value) if version else ("", -1, 0)
        return version, holder, until, settled

    async def _swap(self, generator: int, version: int, *lease: str | int) -> bool:
        if not await Register(self.database, f"lease {generator}").swap(version, msgpack.encode(lease)):
            return False
        copy = "INSERT INTO leases (part, generator, holder, until, settled) VALUES (0, ?, ?, ?, ?) USING TIMESTAMP ?"
        await self.database.write(copy, generator, *lease, version + 1)
        return True

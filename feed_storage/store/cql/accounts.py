"""Account IDs and their numbers. Numbers stay dense, which keeps a list of followers in few buckets."""

import asyncio
from collections.abc import Collection

from feed_storage.store.cql.database import Database, Write, side_by_side
from feed_storage.store.cql.registers import Register

CLAIM_NAME = "INSERT INTO account_numbers (name, number) VALUES (?, ?) IF NOT EXISTS"
# All processes reserve numbers from one register. Each doubles what it takes, so a busy one seldom has to.
_FIRST_RESERVED, _MOST_RESERVED = 32, 4096


def name_number(name: str, number: int) -> Write:
    return "INSERT INTO account_names (number, name) VALUES (?, ?)", (number, name)


class CqlAccounts:
    def __init__(self, database: Database) -> None:
        self._database, self._highest = database, Register(database, "account numbers")
        self._spare, self._block = range(0), _FIRST_RESERVED
        self._reserving = asyncio.Lock()

    async def intern(self, names: Collection[str]) -> dict[str, int]:
        known = await self.numbers(names)
        if new := [name for name in dict.fromkeys(names) if name not in known]:
            proposals = list(zip(new, await self._take(len(new)), strict=True))
            # Write the name first, so that a number in use always has one. A number that loses the claim is never used.
            await self._database.apply(name_number(*proposal) for proposal in proposals)
            known |= zip(new, await side_by_side(self._claim, proposals), strict=True)
        return known

    async def numbers(self, names: Collection[str]) -> dict[str, int]:
        query = "SELECT name, number FROM account_numbers WHERE name IN ?"
        # CQL has no empty keys.
        return dict(await self._database.rows_for(query, [name for name in names if name]))

    async def names(self, numbers: Collection[int]) -> dict[int, str]:
        return dict(await self._database.rows_for("SELECT number, name FROM account_names WHERE number IN ?", numbers))

    async def reserve(self, count: int) -> range:
        while True:
            version, value = await self._highest.read()
            highest = int(value or 0)
            if await self._highest.swap(version, b"%d" % (highest + count)):
                return range(highest + 1, highest + count + 1)

    async def _take(self, count: int) -> range:
        async with self._reserving:
            if len(self._spare) < count:
                self._spare = await self.reserve(max(count, self._block))
                self._block = min(2 * self._block, _MOST_RESERVED)
            taken, self._spare = self._spare[:count], self._spare[count:]
        return taken

    async def _claim(self, proposal: tuple[str, int]) -> int:
        name, number = proposal
        if not await self._database.contend(CLAIM_NAME, name, number):
            (number,) = await self._database.decided_row("SELECT number FROM account_numbers WHERE name = ?", name)
        if number != proposal[1]:
            # No erasure would find this copy of the ID.
            await self._database.write("DELETE FROM account_names WHERE number = ?", proposal[1])
        return number

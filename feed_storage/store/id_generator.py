"""Issues IDs under a lease, and knows which of them may still be uncommitted."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from feed_storage.errors import Unavailable
from feed_storage.records.clock import SECOND, Clock
from feed_storage.records.ids import SEQUENCE_BITS, id_at, time_of
from feed_storage.store.contract import Leases

LEASE = 10 * SECOND
# No ID is issued so late in a lease that its write might commit after the lease has run out.
_MARGIN = 5 * SECOND
_LONGEST_WAIT = SECOND


class IdGenerator:
    """Takes its lease with the first ID, so a process that only reads needs none."""

    def __init__(self, leases: Leases, clock: Clock) -> None:
        self._leases, self._clock = leases, clock
        self._holder = secrets.token_hex(8)
        self._generator: int | None = None
        self._until = 0
        # Every ID to come is above this.
        self._floor = 0
        self._uncommitted: set[int] = set()
        self._leasing = asyncio.Lock()

    @asynccontextmanager
    async def issue(self) -> AsyncIterator[int]:
        """The block commits whatever uses the ID, and must not be cancelled while it does."""
        issued = await self._next()
        self._uncommitted.add(issued)
        try:
            yield issued
        finally:
            self._uncommitted.remove(issued)

    async def settled(self) -> int:
        """An ID such that every write with that ID or a lower one has committed or failed, in all processes."""
        own = self._settle()
        others = await self._leases.settled(self._clock(), other_than=self._holder)
        return own if others is None else min(own, others)

    async def renew(self) -> None:
        if self._generator is not None:
            async with self._leasing:
                await self._lease()

    async def close(self) -> None:
        if self._generator is not None:
            await self._leases.renew(self._generator, self._holder, 0, max(self._settle(), self._floor))

    def _settle(self) -> int:
        self._floor = max(self._floor, id_at(self._clock()) - 1)
        return min(self._uncommitted, default=self._floor + 1) - 1

    async def _lease(self) -> None:
        now = self._clock()
        until = max(self._until, now + LEASE)
        held = self._generator is not None and await self._leases.renew(
            self._generator, self._holder, until, self._settle()
        )
        if not held:
            self._generator, settled = await self._leases.acquire(self._holder, now, until)
            self._floor = max(self._floor, settled)
        self._until = until

    async def _next(self) -> int:
        while True:
            now = self._clock()
            if self._generator is None or now > self._until - _MARGIN:
                async with self._leasing:
                    if self._generator is None or now > self._until - _MARGIN:
                        await self._lease()
                continue
            first = id_at(now, self._generator)
            issued = max(first, self._floor + 1)
            if issued < first + (1 << SEQUENCE_BITS):
                self._floor = issued
                return issued
            behind = time_of(self._floor) - now
            if behind > _LONGEST_WAIT:
                raise Unavailable(f"the clock is {behind / SECOND:.1f} s behind the last ID; writes wait for it")
            await asyncio.sleep(max(behind, 1) / SECOND)

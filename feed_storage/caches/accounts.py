"""An in-process cache from account IDs to their numbers.

An ID gets a new number only after its account has been erased. Each round of erasure lists its accounts well before it
frees their IDs, so every process has time to drop them from this cache.
"""

from collections import OrderedDict
from collections.abc import Awaitable, Collection
from hashlib import blake2b

from feed_storage.records.clock import SECOND, Clock
from feed_storage.store.contract import Store
from feed_storage.store.erasures import ErasureRecords

REFRESH_SECONDS = 1
# For this long after a refresh, a write may use a cached number without checking for erasures again.
TRUSTED = 3 * SECOND
_REMEMBERED = 200_000


def stranger(name: str) -> int:
    """A stand-in number for an account that was never written. It is negative, so the store has nothing under it."""
    return -1 - int.from_bytes(blake2b(name.encode(), digest_size=7).digest())


class AccountNumbers:
    def __init__(self, store: Store, clock: Clock) -> None:
        self._accounts, self._erasures, self._clock = store.accounts, ErasureRecords(store.documents), clock
        self._numbers: OrderedDict[str, int] = OrderedDict()
        self._leaving: frozenset[int] = frozenset()
        self._round = self._refreshed = 0

    async def intern(self, names: Collection[str]) -> dict[str, int]:
        """The numbers of these IDs, for a write. An unknown ID is given a new number."""
        if abs(self._clock() - self._refreshed) > TRUSTED:
            await self.refresh()
        numbers = {name: self._numbers[name] for name in names if name in self._numbers}
        if unknown := [name for name in names if name not in numbers]:
            numbers |= await self._remember(self._accounts.intern(unknown))
        return numbers

    async def find(self, name: str) -> int:
        """The number of this ID, for a read. An unknown ID gets a stand-in, and nothing is stored."""
        if name in self._numbers:
            self._numbers.move_to_end(name)
            return self._numbers[name]
        return (await self._remember(self._accounts.numbers([name]))).get(name) or stranger(name)

    async def find_all(self, names: Collection[str]) -> dict[str, int]:
        """`find`, with one read of the store for all."""
        numbers = {name: self._numbers[name] for name in names if name in self._numbers}
        if unknown := [name for name in names if name not in numbers]:
            found = await self._remember(self._accounts.numbers(unknown))
            numbers |= {name: found.get(name) or stranger(name) for name in unknown}
        return numbers

    async def refresh(self) -> None:
        now, latest = self._clock(), await self._erasures.round()
        if latest.number > self._round:
            self._leaving = frozenset(latest.accounts)
            if latest.number > self._round + 1 or not latest.accounts:
                # A round ended without this process seeing its accounts, so any cached number may be outdated.
                self._numbers.clear()
            for name in [name for name, number in self._numbers.items() if number in self._leaving]:
                del self._numbers[name]
            self._round = latest.number
        self._refreshed = now

    async def _remember(self, reading: Awaitable[dict[str, int]]) -> dict[str, int]:
        began, numbers = self._round, await reading
        if began == self._round:
            self._numbers.update((name, number) for name, number in numbers.items() if number not in self._leaving)
        while len(self._numbers) > _REMEMBERED:
            self._numbers.popitem(last=False)
        return numbers

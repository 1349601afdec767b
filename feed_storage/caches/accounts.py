"""Account numbers, remembered in the process.

An ID changes its number only by being erased. A round of erasure names its accounts well before it releases their
IDs, and from then on no process remembers them.
"""

from collections import OrderedDict
from collections.abc import Awaitable, Collection
from hashlib import blake2b

from feed_storage.records.clock import SECOND, Clock
from feed_storage.store.contract import Store
from feed_storage.store.erasures import ErasureRecords

REFRESH_SECONDS = 1
# For so long after a refresh, a write may rely on what is remembered.
TRUSTED = 3 * SECOND
_REMEMBERED = 200_000


def stranger(name: str) -> int:
    """For an account that no write has named: a negative number, under which the store has nothing."""
    return -1 - int.from_bytes(blake2b(name.encode(), digest_size=7).digest())


class AccountNumbers:
    def __init__(self, store: Store, clock: Clock) -> None:
        self._accounts, self._erasures, self._clock = store.accounts, ErasureRecords(store.documents), clock
        self._numbers: OrderedDict[str, int] = OrderedDict()
        self._leaving: frozenset[int] = frozenset()
        self._round = self._refreshed = 0

    async def intern(self, names: Collection[str]) -> dict[str, int]:
        """For writes."""
        if abs(self._clock() - self._refreshed) > TRUSTED:
            await self.refresh()
        numbers = {name: self._numbers[name] for name in names if name in self._numbers}
        if unknown := [name for name in names if name not in numbers]:
            numbers |= await self._remember(self._accounts.intern(unknown))
        return numbers

    async def find(self, name: str) -> int:
        """For reads."""
        if name in self._numbers:
            self._numbers.move_to_end(name)
            return self._numbers[name]
        return (await self._remember(self._accounts.numbers([name]))).get(name) or stranger(name)

    async def refresh(self) -> None:
        now, latest = self._clock(), await self._erasures.round()
        if latest.number > self._round:
            self._leaving = frozenset(latest.accounts)
            if latest.number > self._round + 1 or not latest.accounts:
                # A round has gone by unseen.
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

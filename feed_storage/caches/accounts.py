"""Account numbers, remembered in the process. An ID never changes its number."""

from collections import OrderedDict
from collections.abc import Collection
from hashlib import blake2b

from feed_storage.truth.contract import Accounts

_REMEMBERED = 200_000


class AccountNumbers:
    def __init__(self, accounts: Accounts) -> None:
        self._accounts = accounts
        self._numbers: OrderedDict[str, int] = OrderedDict()

    async def intern(self, names: Collection[str]) -> dict[str, int]:
        """For writes."""
        numbers = {name: self._numbers[name] for name in names if name in self._numbers}
        if unknown := [name for name in names if name not in numbers]:
            numbers |= self._remember(await self._accounts.intern(unknown))
        return numbers

    async def find(self, name: str) -> int:
        """For reads. An account that no write has named gets a negative number, under which nothing is stored."""
        if name in self._numbers:
            self._numbers.move_to_end(name)
            return self._numbers[name]
        found = self._remember(await self._accounts.numbers([name]))
        return found.get(name) or -1 - int.from_bytes(blake2b(name.encode(), digest_size=7).digest())

    def _remember(self, numbers: dict[str, int]) -> dict[str, int]:
        self._numbers.update(numbers)
        while len(self._numbers) > _REMEMBERED:
            self._numbers.popitem(last=False)
        return numbers

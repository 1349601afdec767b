"""Which accounts wait to be erased, and how far the work has come: two documents that all processes share."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from msgspec import Struct, msgpack

from feed_storage.store.contract import Documents, Store
from feed_storage.store.documents import update_document

_WAITING, _ROUND = "erasures/waiting", "erasures/round"

# Oldest first. For each account, the number under which it read before any write had named it.
Waiting = dict[int, int]


class Round(Struct, frozen=True):
    """Accounts are erased many at a time, since some steps read a whole log. Between rounds it has none."""

    number: int = 0
    accounts: tuple[int, ...] = ()
    # The next step, and the place within it.
    step: int = 0
    after: str = ""
    # Until then no worker but the holder goes on, and without a holder none does.
    holder: str = ""
    until: int = 0
    # How many steps the plan has that `step` counts in. Another release may have made a different plan.
    steps: int = 0


@dataclass(frozen=True)
class ErasureRecords:
    documents: Documents

    async def waiting(self) -> Waiting:
        """Includes the accounts of the present round."""
        return _as_waiting(await self.documents.get(_WAITING))

    async def is_unused(self) -> bool:
        """No account has ever been deleted."""
        return await self.documents.get(_WAITING) is None

    async def change_waiting(self, changed: Callable[[Waiting], Waiting]) -> None:
        await update_document(self.documents, _WAITING, _as_waiting, msgpack.encode, changed)

    async def round(self) -> Round:
        return _as_round(await self.documents.get(_ROUND))

    async def advance(self, old: Round, new: Round) -> bool:
        """False if another worker got there first."""
        stored = await self.documents.get(_ROUND)
        return _as_round(stored) == old and await self.documents.swap(_ROUND, stored, msgpack.encode(new))


async def deleted_among(store: Store, accounts: Collection[int]) -> set[int]:
    """For consumers of the activity log, which an account's records may reach at any time after it was erased."""
    if not accounts or await ErasureRecords(store.documents).is_unused():
        return set()
    return {account for account, profile in (await store.profiles.get(accounts)).items() if profile.deleted}


def _as_round(stored: bytes | None) -> Round:
    return msgpack.decode(stored, type=Round) if stored else Round()


def _as_waiting(stored: bytes | None) -> Waiting:
    return msgpack.decode(stored, type=Waiting) if stored else {}

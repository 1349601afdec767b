"""Finds the deleted accounts whose data a backup may hold, so that the restored store erases them."""

from collections.abc import Sequence

from apsw import Connection

from feed_storage.store.contract import Store
from feed_storage.store.erasures import ErasureRecords, Round
from feed_storage.store.tables import StoredProfile
from feed_tools.backup.records import Erasure


class ErasureLedger:
    """Files and tables are copied at different moments, so an erasure that ends meanwhile has missed some of them."""

    def __init__(self, db: Connection, store: Store) -> None:
        self._db, self._store, self._records = db, store, ErasureRecords(store.documents)
        self._strangers: dict[int, int] = {}
        db.execute("CREATE TABLE erased (account INTEGER PRIMARY KEY)")

    async def begin(self) -> None:
        """Call it before anything is copied.

        A deleted account that is no longer waiting for erasure is already erased.
        """
        async with self._store.tables.reading() as read:
            async for profiles in read("profiles"):
                self._db.executemany("INSERT INTO erased VALUES (?)", ([each] for each in _deleted(profiles)))
        self._strangers = await self._records.waiting()
        self._db.executemany("DELETE FROM erased WHERE account = ?", ([each] for each in self._strangers))

    async def unfinished(self, profiles: Sequence[StoredProfile]) -> list[Erasure]:
        was_erased = "SELECT 1 FROM erased WHERE account = ?"
        accounts = [each for each in _deleted(profiles) if not self._db.execute(was_erased, [each]).get]
        if accounts:
            self._strangers |= await self._records.waiting()
        return [Erasure(account, self._strangers.get(account, account)) for account in accounts]


async def erase_again(store: Store, erasures: Sequence[Erasure]) -> None:
    """Has a restored store's worker begin these erasures, and any that was under way, from the first step."""
    records = ErasureRecords(store.documents)
    if erasures:
        await records.change_waiting(lambda waiting: {each.account: each.stranger for each in erasures} | waiting)
    if (under_way := await records.round()).accounts:
        await records.advance(under_way, Round(under_way.number))


def _deleted(profiles: Sequence[StoredProfile]) -> list[int]:
    return [row.account for row in profiles if row.profile.get("deleted")]

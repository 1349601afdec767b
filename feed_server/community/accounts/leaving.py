"""Deleting an account: it is gone at once, and waits for a worker to erase it."""

from feed_server.community.committer import Committer
from feed_storage.caches import Caches
from feed_storage.caches.accounts import stranger
from feed_storage.errors import Exhausted, NotFound
from feed_storage.records.changes import Change, Stale
from feed_storage.records.profiles import IMPORTED
from feed_storage.store.erasures import ErasureRecords, Waiting

MOST_WAITING = 20_000
# Its kind and its protection stay, since a closed group's threads must stay closed.
_BLANKED = {"display_name": "", "avatar_url": "", "suspended": False}
_DELETED = {
    "deleted": True,
    "no_recommendations": False,
    **_BLANKED,
    **{IMPORTED + name: value for name, value in _BLANKED.items()},
}


class Leaving:
    def __init__(self, caches: Caches, committer: Committer) -> None:
        self._caches, self._committer = caches, committer
        self.records = ErasureRecords(caches.store.documents)

    async def delete(self, account_id: str) -> int:
        """Returns the ID of the erasure, which is the account's number."""
        account = (await self._caches.accounts.intern([account_id]))[account_id]

        def joined(waiting: Waiting) -> Waiting:
            if account not in waiting and len(waiting) >= MOST_WAITING:
                raise Exhausted(f"{MOST_WAITING:,} accounts are waiting to be erased: is a worker running?", 60)
            return waiting | {account: stranger(account_id)}

        # The account is queued before it is hidden. After a crash between the two the worker still hides and erases it,
        # whereas the other order could leave it hidden but never erased.
        await self.records.change_waiting(joined)
        await self.mark(account)
        return account

    async def mark(self, account: int) -> None:
        profiles, stale = self._caches.store.profiles, Stale(profiles=[account])
        await self._committer.commit(
            stale, lambda change: profiles.update({account: _DELETED}, Change(change, stale)), takes_away=True
        )

    async def is_erased(self, erasure: int) -> bool:
        if erasure in await self.records.waiting():
            return False
        if not any(profile.deleted for profile in (await self._caches.store.profiles.get([erasure])).values()):
            raise NotFound("erasure_id: no such erasure")
        return True

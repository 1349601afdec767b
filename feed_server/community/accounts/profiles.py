"""Reading and changing profiles."""

from collections.abc import Mapping, Sequence

from feed_server.community.committer import Committer
from feed_storage.caches import Caches
from feed_storage.errors import Denied
from feed_storage.records.changes import Change, Stale
from feed_storage.records.profiles import NO_PROFILE, Profile


def check_active(field: str, profile: Profile) -> None:
    if profile.is_gone:
        raise Denied(f"{field}: the account is {'being deleted' if profile.deleted else 'suspended'}")


def check_not_deleted(profile: Profile) -> None:
    if profile.deleted:
        raise Denied("account_id: the account is being deleted")


class Profiles:
    def __init__(self, caches: Caches, committer: Committer) -> None:
        self._caches, self._committer = caches, committer

    async def get(self, account_ids: Sequence[str]) -> dict[str, Profile]:
        numbers = await self._caches.store.accounts.numbers(account_ids)
        profiles = await self._caches.profiles.get(list(numbers.values()))
        return {name: profiles[numbers[name]] if name in numbers else NO_PROFILE for name in account_ids}

    async def approving_followers(self, account_ids: Sequence[str]) -> set[str]:
        return {name for name, profile in (await self.get(account_ids)).items() if profile.approves_followers}

    async def update(self, account_id: str, fields: Mapping[str, object]) -> Profile:
        """Returns once every later read will see it, since closing a group or suspending takes posts away."""
        account = (await self._caches.accounts.intern([account_id]))[account_id]
        profiles, stale = self._caches.store.profiles, Stale(profiles=[account])
        check_not_deleted(await self._caches.profiles.one(account))
        await self._committer.commit(
            stale, lambda change: profiles.update({account: fields}, Change(change, stale)), takes_away=True
        )
        return await self._caches.profiles.one(account)

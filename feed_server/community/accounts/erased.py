"""Which account IDs were erased, for whatever must not bring their data back."""

from collections.abc import Collection

from feed_storage.records.ids import MAX_ID
from feed_storage.store.contract import Store
from feed_storage.store.removals import Removals

FOR_EVER = MAX_ID


async def erased_at(store: Store, account_ids: Collection[str]) -> dict[str, int]:
    """The time up to which each ID named an account that is gone: `FOR_EVER` while that is still being erased."""
    # In this order, since an erasure leaves its digest before it releases the ID.
    numbers = await store.accounts.numbers(account_ids)
    profiles = await store.profiles.get(numbers.values())
    leaving = [name for name, number in numbers.items() if number in profiles and profiles[number].deleted]
    return await Removals(store).of_accounts(account_ids) | dict.fromkeys(leaving, FOR_EVER)

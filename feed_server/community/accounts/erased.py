"""Which account IDs were erased, for whatever must not bring their data back."""

from collections.abc import Collection

from feed_storage.records.ids import MAX_ID
from feed_storage.store.contract import Store
from feed_storage.store.removals import Removals

FOR_EVER = MAX_ID


async def erased_at(store: Store, account_ids: Collection[str]) -> dict[str, int]:
    """For each erased ID, the time up to which it named the erased account: `FOR_EVER` while erasure is running."""
    # Removals are read last. An erasure records its removal before it frees the ID, so one that ends between these
    # reads is still found.
    numbers = await store.accounts.numbers(account_ids)
    profiles = await store.profiles.get(numbers.values())
    leaving = [name for name, number in numbers.items() if number in profiles and profiles[number].deleted]
    return await Removals(store).of_accounts(account_ids) | dict.fromkeys(leaving, FOR_EVER)

"""What a store must do to keep viewers' muted words, followed tags, languages and choice about replies."""

from collections.abc import Collection
from typing import Protocol

from feed_storage.records.changes import Change
from feed_storage.records.preferences import Preference


class PreferenceRows(Protocol):
    async def get(self, accounts: Collection[int]) -> list[Preference]:
        """Each account's are in the order of kind and name. Mutes that have ended are among them."""

    async def update(
        self, account: int, put: Collection[Preference], drop: Collection[Preference], change: Change
    ) -> None:
        """Both go by kind and name, and no row is in both."""

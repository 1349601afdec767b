"""Remembers what was deleted, narrowed or erased, so that an older export can't bring it back.

It is kept under keyed digests, since an erased account's ID and its posts' external IDs must not stay in the store.
"""

import secrets
from collections.abc import Collection
from hashlib import blake2b

from feed_storage.records.copies import NO_REMOVAL, Removal
from feed_storage.records.posts import Audience
from feed_storage.store.contract import Store, first_written

_KEY = "removals/key"


class Removals:
    def __init__(self, store: Store) -> None:
        self._documents, self._copies = store.documents, store.copies
        self._key = b""

    async def digests(self, posts: Collection[tuple[str, str]]) -> list[bytes]:
        """For pairs of an author's ID and an external ID. An empty external ID stands for the account itself."""
        self._key = self._key or await first_written(self._documents, _KEY, secrets.token_bytes(32))
        # No ID holds a control character.
        return [blake2b("\0".join(post).encode(), key=self._key, digest_size=16).digest() for post in posts]

    async def of_post(self, author_id: str, external_id: str) -> Removal:
        [digest] = await self.digests([(author_id, external_id)])
        return (await self._copies.removals([digest])).get(digest, NO_REMOVAL)

    async def of_accounts(self, account_ids: Collection[str]) -> dict[str, int]:
        """When each was last erased, for those that were."""
        digests = dict(zip(await self.digests([(name, "") for name in account_ids]), account_ids, strict=True))
        return {digests[digest]: removal.erased for digest, removal in (await self._copies.removals(digests)).items()}

    async def note_deleted(self, author_id: str, external_id: str, now: int) -> None:
        await self._copies.note(await self.digests([(author_id, external_id)]), {"deleted": now}, external_id)

    async def note_audience(self, author_id: str, external_id: str, audience: Audience) -> None:
        await self._copies.note(await self.digests([(author_id, external_id)]), {"audience": audience}, external_id)

    async def note_erased(self, account_id: str, external_ids: Collection[str], now: int) -> None:
        """Records the erasure of an account and of these posts.

        It clears their earlier deletes and audiences, so that a new account with the same ID does not inherit them.
        """
        digests = await self.digests([(account_id, external_id) for external_id in ("", *external_ids)])
        await self._copies.note(digests, {"erased": now, "deleted": 0, "audience": 0})

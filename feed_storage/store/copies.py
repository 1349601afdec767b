"""What a store must do to keep its copy of an app's posts in step with the app.

`swap` and `note` return only once an import that is adding the same external ID has either stored its post, or is
sure to fail with `Conflict`. So whoever writes here and then finds no post knows that the import will see the write.
"""

from collections.abc import Collection, Mapping
from typing import Protocol

from feed_storage.records.copies import Copy, Removal


class Copies(Protocol):
    async def get(self, external_ids: Collection[str]) -> dict[str, Copy]: ...

    async def swap(self, copy: Copy) -> Copy | None:
        """Stores it with `writes` raised by one, and returns that. None if another write came first."""

    async def awaiting(self, external_ids: Collection[str]) -> list[str]:
        """The external IDs of the copies that wait for one of these."""

    async def by_author(self, author: int, limit: int) -> list[str]:
        """Some of the external IDs of the author's copies."""

    async def drop(self, author: int, external_ids: Collection[str]) -> None: ...

    async def removals(self, digests: Collection[bytes]) -> dict[bytes, Removal]: ...

    async def note(self, digests: Collection[bytes], fields: Mapping[str, int], external_id: str = "") -> None:
        """Sets these fields of each digest's `Removal`, and leaves the others."""

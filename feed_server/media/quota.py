"""How many bytes an account may upload in a day, and keep in all."""

from dataclasses import dataclass

from msgspec import Struct, msgpack

from feed_server.media.state import account_folder
from feed_storage.blobs import Blobs
from feed_storage.errors import NotAllowed
from feed_storage.records.clock import DAY, HOUR, MINUTE, Clock
from feed_storage.store.contract import Documents

GIB = 2**30

_RECOUNT_EVERY = MINUTE


class _Usage(Struct, omit_defaults=True):
    """Never less than the truth. Deleting a file doesn't lower it: the files are counted when it reaches the quota."""

    # Bytes by the hour in which they were announced. Their files may still arrive, or not have been cleared yet.
    recent: dict[int, int] = {}
    older: int = 0
    counted_at: int = 0


@dataclass(frozen=True)
class Quota:
    documents: Documents
    blobs: Blobs
    clock: Clock
    daily_bytes: int
    total_bytes: int

    async def reserve(self, account: int, size: int) -> None:
        """Counts a file that is about to be uploaded, or refuses it."""
        while True:
            stored, usage = await self._load(account)
            today = sum(usage.recent.values()) + size
            if today > self.daily_bytes:
                raise NotAllowed(f"size_bytes: over the account's quota of {self.daily_bytes / GIB:g} GiB in a day")
            may_recount = self.clock() >= usage.counted_at + _RECOUNT_EVERY
            if not stored or (usage.older + today > self.total_bytes and may_recount):
                usage.older, usage.counted_at = await self.blobs.total_size(account_folder(account)), self.clock()
            fits = usage.older + today <= self.total_bytes
            if await self._save(account, stored, usage, size if fits else 0):
                break
        if not fits:
            quota = f"{self.total_bytes / GIB:g} GiB"
            raise NotAllowed(f"size_bytes: over the account's quota of {quota} of media; delete some of its posts")

    async def add(self, account: int, size: int) -> None:
        """Counts what was made from a file that has been accepted, and so never refuses."""
        while size > 0:
            stored, usage = await self._load(account)
            # With no record, the account has been erased, or its next upload will count its files.
            if not stored or await self._save(account, stored, usage, size):
                return

    async def _load(self, account: int) -> tuple[bytes | None, _Usage]:
        stored = await self.documents.get(_name(account))
        usage = msgpack.decode(stored, type=_Usage) if stored else _Usage()
        for hour in [hour for hour in usage.recent if (hour + 1) * HOUR + DAY <= self.clock()]:
            usage.older += usage.recent.pop(hour)
        return stored, usage

    async def _save(self, account: int, stored: bytes | None, usage: _Usage, added: int) -> bool:
        hour = self.clock() // HOUR
        usage.recent[hour] = usage.recent.get(hour, 0) + added
        return await self.documents.swap(_name(account), stored, msgpack.encode(usage))


async def forget_usage(documents: Documents, account: int) -> None:
    while stored := await documents.get(_name(account)):
        await documents.swap(_name(account), stored, b"")


def _name(account: int) -> str:
    return f"media-usage/{account}"

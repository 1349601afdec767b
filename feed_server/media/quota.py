"""How many bytes an account may upload in a day, and keep in all."""

from dataclasses import dataclass

from msgspec import Struct, msgpack

from feed_server.media.state import account_folder
from feed_storage.blobs import Blobs
from feed_storage.errors import NotAllowed
from feed_storage.records.clock import DAY, HOUR, MINUTE, Clock
from feed_storage.store.contract import Documents
from feed_storage.store.documents import update_document

GIB = 2**30

_RECOUNT_EVERY = MINUTE


class _Usage(Struct, omit_defaults=True):
    """An upper bound on an account's bytes.

    Deleting a file doesn't lower it. The files are counted afresh only when it reaches the quota.
    """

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
        fits = False

        async def reserved(stored: _Usage | None) -> _Usage:
            nonlocal fits
            usage = self._aged(stored or _Usage())
            today = sum(usage.recent.values()) + size
            if today > self.daily_bytes:
                raise NotAllowed(f"size_bytes: over the account's quota of {self.daily_bytes / GIB:g} GiB in a day")
            may_recount = self.clock() >= usage.counted_at + _RECOUNT_EVERY
            if not stored or (usage.older + today > self.total_bytes and may_recount):
                usage.older, usage.counted_at = await self.blobs.total_size(account_folder(account)), self.clock()
            fits = usage.older + today <= self.total_bytes
            # A recount is saved even if the file is refused, so that the next request need not repeat it.
            return self._plus(usage, size if fits else 0)

        await update_document(self.documents, _name(account), _decode, _encode, reserved)
        if not fits:
            quota = f"{self.total_bytes / GIB:g} GiB"
            raise NotAllowed(f"size_bytes: over the account's quota of {quota} of media; delete some of its posts")

    async def add(self, account: int, size: int) -> None:
        """Counts what was made from a file that has been accepted, and so never refuses."""

        def added(stored: _Usage | None) -> _Usage | None:
            # With no record, the account has been erased, or its next upload will count its files.
            return self._plus(self._aged(stored), size) if stored else None

        if size > 0:
            await update_document(self.documents, _name(account), _decode, _encode, added)

    def _aged(self, usage: _Usage) -> _Usage:
        """A copy in which the bytes of hours that ended over a day ago have moved from `recent` to `older`."""
        now = self.clock()
        recent = {hour: size for hour, size in usage.recent.items() if (hour + 1) * HOUR + DAY > now}
        return _Usage(recent, usage.older + sum(usage.recent.values()) - sum(recent.values()), usage.counted_at)

    def _plus(self, usage: _Usage, size: int) -> _Usage:
        hour = self.clock() // HOUR
        return _Usage(usage.recent | {hour: usage.recent.get(hour, 0) + size}, usage.older, usage.counted_at)


async def forget_usage(documents: Documents, account: int) -> None:
    await update_document(documents, _name(account), _decode, _encode, lambda _: None)


def _decode(stored: bytes | None) -> _Usage | None:
    return msgpack.decode(stored, type=_Usage) if stored else None


def _encode(usage: _Usage | None) -> bytes:
    return msgpack.encode(usage) if usage else b""


def _name(account: int) -> str:
    return f"media-usage/{account}"

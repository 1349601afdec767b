"""Tells a worker whether anything that the caches hold may have changed, so that it can rest while nothing has."""

from feed_server.workers.delivery.progress import Progress
from feed_storage.store.contract import Outbox


class ChangeWatch:
    """Every process's writes count, since each leaves a row in the outbox."""

    def __init__(self, outbox: Outbox, progress: Progress) -> None:
        self._outbox, self._progress = outbox, progress
        self._horizon = progress.horizon

    async def has_changes(self) -> bool:
        """Since the last call. A change goes on being reported until a call has come after Redis was told of it."""
        before, now = self._horizon, self._progress.horizon
        changed = now.feeds_version != before.feeds_version or bool(await self._outbox.since(before.watermark, 1))
        self._horizon = now
        return changed

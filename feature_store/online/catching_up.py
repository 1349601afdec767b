"""Waiting until the stored rows reflect every event so far, whichever workers fold them."""

import secrets
from collections.abc import Mapping
from math import inf
from time import monotonic

from feature_store.online.change_reader import committed
from feature_store.online.editions import EDITION, read_edition
from feed_storage.activity.contract import FEATURES, ActivityLog, Offsets
from feed_storage.store.contract import Store

# A document. When it changes, workers write the rows that they were holding back.
FLUSH_REQUEST = "features/flush"
_REQUEST_SECONDS = 0.25


class CatchUp:
    """Its goal is what the log holds at the first call."""

    def __init__(self, store: Store, activity: ActivityLog) -> None:
        self._store, self._activity = store, activity
        self._event_ends: Offsets | None = None
        self._row_ends: Offsets | None = None
        self._requested = -inf

    async def is_done(self) -> bool:
        """If it isn't, this asks the workers to flush."""
        documents = self._store.documents
        if await self._is_folded() and await documents.get(EDITION) and (await read_edition(self._store)).is_whole:
            return True
        if monotonic() - self._requested >= _REQUEST_SECONDS:
            await documents.swap(FLUSH_REQUEST, await documents.get(FLUSH_REQUEST), secrets.token_bytes(8))
            self._requested = monotonic()
        return False

    async def _is_folded(self) -> bool:
        activity = self._activity
        if self._event_ends is None:
            await activity.settle()
            self._event_ends = await activity.ends()
        if self._row_ends is None:
            if not _has_reached(await activity.committed(FEATURES), self._event_ends):
                return False
            self._row_ends = await activity.rows.ends() if activity.rows else self._event_ends
        return _has_reached(await committed(activity), self._row_ends)


def _has_reached(offsets: Mapping[int, int], ends: Mapping[int, int]) -> bool:
    return all(offsets.get(partition, 0) >= end for partition, end in ends.items())

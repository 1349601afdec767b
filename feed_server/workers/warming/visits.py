"""Which accounts were active in each hour, as one small blob for the hour."""

from collections.abc import Iterable, Sequence

import numpy as np

from feed_server.workers.warming.habits import DAYS
from feed_storage.blobs import Blobs
from feed_storage.records.activity import Activity
from feed_storage.records.clock import HOUR, Clock
from feed_storage.records.ids import Ints

# The most accounts that are recorded for one hour.
MOST = 250_000
_PREFIX = "visits/"
_KEPT_HOURS = 24 * (DAYS + 1)


class Visits:
    def __init__(self, blobs: Blobs, clock: Clock) -> None:
        self._blobs, self._clock = blobs, clock
        self._unsaved: dict[int, set[int]] = {}

    async def take(self, activity: Sequence[Activity]) -> None:
        oldest = self._clock() // HOUR - _KEPT_HOURS
        for row in activity:
            if (hour := row.time // HOUR) > oldest and len(accounts := self._unsaved.setdefault(hour, set())) < MOST:
                accounts.add(row.actor)

    async def save(self) -> None:
        """Every worker sees the same history, so it matters little whose write comes last."""
        for hour in list(self._unsaved):
            saved = (await self.read([hour]))[hour]
            merged = np.union1d(saved, np.fromiter(self._unsaved.pop(hour), np.int64))[:MOST]
            if len(merged) > len(saved):
                await self._blobs.put(f"{_PREFIX}{hour}", merged.tobytes())

    async def read(self, hours: Iterable[int]) -> dict[int, Ints]:
        return {hour: np.frombuffer(await self._blobs.get(f"{_PREFIX}{hour}") or b"", np.int64) for hour in hours}

    async def forget_old(self) -> None:
        for key in await self._blobs.list(_PREFIX):
            if int(key.removeprefix(_PREFIX)) <= self._clock() // HOUR - _KEPT_HOURS:
                await self._blobs.delete(key)

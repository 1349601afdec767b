"""The exposure log: a row for each page that a viewer was served under a variant."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa

from feed_storage.blobs import Blobs
from feed_storage.blobs.event_log import EventLog
from feed_storage.caches.accounts import AccountNumbers
from feed_storage.records.clock import Clock

FLUSH_SECONDS = 0.5

_MOST_WAITING = 200_000


class Exposure(NamedTuple):
    # A random ID, used to drop a row that is read twice.
    id: int
    viewer: int
    time: int
    variant: int
    stratum: int
    begins_session: bool
    posts: int
    fell_back: bool
    latency_us: int


def exposure_log(blobs: Blobs, experiment: int) -> EventLog:
    return EventLog(blobs, f"exposures-{experiment}")


class Exposures:
    def __init__(self, blobs: Blobs, accounts: AccountNumbers, clock: Clock) -> None:
        self._blobs, self._accounts, self._clock = blobs, accounts, clock
        self._waiting: list[tuple[int, str, Exposure]] = []
        self._flushing = asyncio.Lock()
        self.dropped = 0

    def note(self, experiment: int, viewer_id: str, exposure: Exposure) -> None:
        if len(self._waiting) < _MOST_WAITING:
            self._waiting.append((experiment, viewer_id, exposure))
        else:
            self.dropped += 1

    async def flush(self) -> None:
        """Rows stay waiting until they are stored, and storing one twice does no harm."""
        async with self._flushing:
            if waiting := self._waiting[:]:
                await self._store(waiting)
                del self._waiting[: len(waiting)]

    async def _store(self, waiting: Sequence[tuple[int, str, Exposure]]) -> None:
        # Give a number to each viewer who has none. Otherwise viewers who never act could not be counted or exported,
        # and those who act later would be split between two numbers.
        numbers = await self._accounts.intern({name for _, name, exposure in waiting if exposure.viewer < 0})
        for experiment, rows in (await asyncio.to_thread(_tables, waiting, numbers)).items():
            await exposure_log(self._blobs, experiment).append(rows, self._clock())


def _tables(waiting: Sequence[tuple[int, str, Exposure]], numbers: dict[str, int]) -> dict[int, pa.Table]:
    rows = defaultdict(list)
    for experiment, name, exposure in waiting:
        rows[experiment].append(exposure._replace(viewer=numbers[name]) if exposure.viewer < 0 else exposure)
    return {
        experiment: pa.table([pa.array(column) for column in zip(*its, strict=True)], names=Exposure._fields)
        for experiment, its in rows.items()
    }

"""Which accounts were active in each hour, as one small blob for each hour and partition of the activity log."""

from collections.abc import Iterable, Sequence

import numpy as np

from feed_server.workers.warming.habits import DAYS
from feed_storage.activity.contract import Batch
from feed_storage.blobs import Blobs
from feed_storage.records.clock import HOUR, Clock
from feed_storage.records.ids import Ints

# The most accounts that are recorded for one hour and partition.
MOST = 250_000
_PREFIX = "visits/"
_KEPT_HOURS = 24 * (DAYS + 1)


class Visits:
    """A `BatchHandler`. Noting a visit twice changes nothing, so the hours' blobs are its only checkpoint."""

    name = "visits"

    def __init__(self, blobs: Blobs, clock: Clock) -> None:
        self._blobs, self._clock = blobs, clock
        self.partitions = 1
        # By partition and hour.
        self._unsaved: dict[int, dict[int, set[int]]] = {}

    @property
    def held(self) -> list[int]:
        return list(self._unsaved)

    async def open(self, partition: int, partitions: int, checkpoint: bytes | None) -> None:
        self.partitions, self._unsaved[partition] = partitions, {}

    def drop(self, partition: int) -> None:
        self._unsaved.pop(partition, None)

    async def take(self, batches: Sequence[Batch]) -> None:
        oldest = self._clock() // HOUR - _KEPT_HOURS
        for batch in batches:
            unsaved = self._unsaved[batch.partition]
            for hour, account in {(record.time // HOUR, record.actor) for record in batch.records}:
                if hour > oldest and len(accounts := unsaved.setdefault(hour, set())) < MOST:
                    accounts.add(account)

    async def checkpoint(self, partition: int) -> None:
        unsaved = self._unsaved[partition]
        for hour in list(unsaved):
            saved = (await self.read(partition, [hour]))[hour]
            merged = np.union1d(saved, np.fromiter(unsaved[hour], np.int64))[:MOST]
            if len(merged) > len(saved):
                await self._blobs.put(_key(partition, hour), merged.tobytes())
            del unsaved[hour]

    async def read(self, partition: int, hours: Iterable[int]) -> dict[int, Ints]:
        return {hour: np.frombuffer(await self._blobs.get(_key(partition, hour)) or b"", np.int64) for hour in hours}

    async def forget_old(self) -> None:
        for key in await self._blobs.list(_PREFIX):
            if int(key.removeprefix(_PREFIX).partition(".")[0]) <= self._clock() // HOUR - _KEPT_HOURS:
                await self._blobs.delete(key)


def _key(partition: int, hour: int) -> str:
    return f"{_PREFIX}{hour}.{partition}" if partition else f"{_PREFIX}{hour}"

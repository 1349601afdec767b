"""The worker that moves events from the activity log to the archive, and looks after its partitions' files."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import pyarrow as pa

from feed_storage.activity.contract import ARCHIVE, ActivityLog, Batch, Consumer
from feed_storage.archive.events import of_batch
from feed_storage.archive.history import check_offsets
from feed_storage.archive.layout import WRITTEN_AT_ONCE
from feed_storage.archive.writing import ArchiveWriter
from feed_storage.errors import Unavailable
from feed_storage.records.clock import DAY, HOUR, SECOND

POLL_SECONDS = 2
# How long events are held, so that they share a file.
HELD = 45 * SECOND
_RECORDS_AT_ONCE = 2000


@dataclass
class _Held:
    """A partition's events that have waited since a time, and the offset that they reach."""

    since: int
    end: int
    events: list[pa.Table] = field(default_factory=list)
    rows: int = 0


class Archiver:
    """Any number may run. Each works on the partitions that the consumer group gives it."""

    def __init__(self, activity: ActivityLog, writer: ArchiveWriter, retention_days: float | None = None) -> None:
        self._activity, self._writer, self._retention_days = activity, writer, retention_days
        self._clock = writer.clock
        self._consumer: Consumer | None = None
        self._held: dict[int, _Held] = {}
        # When each partition was last swept, and those whose files may be due for a merge or to expire.
        self._swept: dict[int, int] = {}
        self._untidy: set[int] = set()
        # By what it holds up.
        self._faults: dict[str, str] = {}

    @property
    def partitions(self) -> list[int]:
        return list(self._consumer.partitions) if self._consumer else []

    def problems(self) -> list[str]:
        return [f"{effect}: {cause}" for effect, cause in self._faults.items()]

    async def step(self, *, at_once: bool = False) -> bool:
        """Reads the log, and archives what has been held long enough. Returns whether there is more to read."""
        with self._reporting("Events are not being archived"):
            return await self._step(at_once)

    async def tidy(self) -> bool:
        """Does a little of erasure, retention and merging in each of its partitions. Returns whether there was work."""
        with self._reporting("Erasure, retention and merging are held up in the archive"):
            return await self._tidy()

    async def close(self) -> None:
        if self._consumer:
            await self._consumer.close()

    @contextmanager
    def _reporting(self, effect: str) -> Iterator[None]:
        try:
            yield
        except Unavailable as error:
            self._faults[effect] = str(error)
            raise
        self._faults.pop(effect, None)

    async def _tidy(self) -> bool:
        worked = False
        for partition in self.partitions:
            if self._clock() - self._swept.get(partition, 0) > HOUR:
                await self._writer.catalogs.sweep(partition)
                self._swept[partition] = self._clock()
                self._untidy.add(partition)
            if await self._writer.erase_some(partition):
                worked = True
            elif partition in self._untidy:
                self._untidy.remove(partition)
                if await self._expire_some(partition) or await self._writer.merge_some(partition):
                    self._untidy.add(partition)
                    worked = True
        return worked

    async def _step(self, at_once: bool) -> bool:
        # A process that doesn't see the archive stays out of the group, and leaves all partitions to those that do.
        await self._writer.catalogs.begin()
        consumer = self._consumer = self._consumer or self._activity.consumer(ARCHIVE)
        # Writing comes first, so that memory stays bounded while it fails.
        is_full = sum(held.rows for held in self._held.values()) >= WRITTEN_AT_ONCE
        for partition, held in list(self._held.items()):
            if at_once or is_full or self._clock() - held.since >= HELD:
                await self._write(partition, held)
                await consumer.commit({partition: held.end})
                del self._held[partition]
        batches = await consumer.read(_RECORDS_AT_ONCE)
        self._held = {each: held for each, held in self._held.items() if each in consumer.partitions}
        self._swept = {each: time for each, time in self._swept.items() if each in consumer.partitions}
        for batch in batches:
            self._hold(batch)
        return sum(batch.end - batch.start for batch in batches) >= (1 if at_once else _RECORDS_AT_ONCE)

    def _hold(self, batch: Batch) -> None:
        held = self._held.setdefault(batch.partition, _Held(self._clock(), batch.start))
        held.events.append(events := of_batch(batch.since(held.end)))
        held.rows, held.end = held.rows + len(events), max(held.end, batch.end)

    async def _write(self, partition: int, held: _Held) -> None:
        catalog = await self._writer.catalogs.get(partition)
        if catalog.offset > held.end:
            await check_offsets(self._activity, {partition: catalog})
        await self._writer.append(partition, pa.concat_tables(held.events), held.end)
        self._untidy.add(partition)

    async def _expire_some(self, partition: int) -> bool:
        if self._retention_days is None:
            return False
        # Whole days, so that a file of many days is rewritten once a day at most.
        return await self._writer.expire_some(partition, int(self._clock() - self._retention_days * DAY) // DAY * DAY)

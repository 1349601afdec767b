"""The history in a backup: all events in order, as small Parquet files, whether or not they were archived yet."""

import asyncio
from collections.abc import AsyncIterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from feed_storage.archive.events import COLUMNS, SCHEMA, as_activity, gathered
from feed_storage.archive.history import HistoryReader
from feed_storage.archive.layout import WRITTEN_AT_ONCE
from feed_storage.archive.writing import ArchiveWriter
from feed_storage.records.clock import Clock
from feed_tools.backup.records import HISTORY, HistoryChunk

# A restored store has a log of its own, in which offsets and partitions would mean nothing.
_COLUMNS = [name for name in COLUMNS if name not in ("offset", "partition")]
_CHUNK_ROWS, _LOADED_AT_ONCE = 1 << 16, 5000


def as_chunk(events: pa.Table) -> HistoryChunk:
    sink = pa.BufferOutputStream()
    pq.write_table(events.select(_COLUMNS), sink, compression="zstd", write_statistics=False, store_schema=False)
    return HistoryChunk(len(events), sink.getvalue().to_pybytes())


def read_history(history: HistoryReader, before: Mapping[int, int] | None) -> AsyncIterator[pa.Table]:
    """In tables of a chunk's size."""
    batches = history.scan(columns=_COLUMNS, before=before)
    return gathered((pa.Table.from_batches([batch]) async for batch in batches), _CHUNK_ROWS)


class HistoryLoader:
    """Puts events straight into the archive, at offsets below 0 that keep their order. The log stays empty."""

    def __init__(self, history: HistoryReader, clock: Clock, count: int) -> None:
        self._history, self._writer = history, ArchiveWriter(history.store, history.catalogs, clock)
        self._offset, self._writes = -count, 0
        self._held: list[pa.Table] = []

    async def add(self, chunk: HistoryChunk) -> None:
        """Also rebuilds the store's lists of what each account saw and engaged with."""
        events = await asyncio.to_thread(pq.ParquetFile(pa.BufferReader(chunk.parquet)).read, use_threads=False)
        for batch in events.to_batches(_LOADED_AT_ONCE):
            await self._history.store.tables.load(HISTORY, as_activity(batch))
        self._held.append(events)
        if sum(map(len, self._held)) >= WRITTEN_AT_ONCE:
            await self.flush()

    async def flush(self) -> None:
        if not self._held:
            return
        events = pa.concat_tables(self._held)
        # In turn, so that the archivers share the work of erasure.
        partition = self._writes % self._history.log.partitions
        columns = {name: events[name] for name in _COLUMNS} | {
            "offset": self._offset + np.arange(len(events)),
            "partition": np.full(len(events), partition),
        }
        await self._writer.add_restored(partition, pa.table(columns, SCHEMA))
        self._held, self._offset, self._writes = [], self._offset + len(events), self._writes + 1

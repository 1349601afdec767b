"""Reads the whole history: the archive, and then what is still only in the log."""

import asyncio
import os
import tempfile
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, closing
from dataclasses import dataclass, replace
from functools import partial
from typing import IO

import apsw
import numpy as np
import pyarrow as pa

from feed_storage.activity.contract import ARCHIVE, ActivityLog, Offsets, Trimmed
from feed_storage.archive.catalog import Catalog, Catalogs
from feed_storage.archive.events import (
    COLUMNS,
    Position,
    Selection,
    as_activity,
    count_before,
    gathered,
    in_order,
    ints,
    of_batch,
    position_of,
    without_actors,
)
from feed_storage.archive.layout import WRITTEN_AT_ONCE
from feed_storage.archive.merging import merged
from feed_storage.archive.parquet import ROW_GROUP_ROWS, FileGone, FileReader, encode
from feed_storage.blobs import Blobs
from feed_storage.errors import Unavailable
from feed_storage.records.activity import Activity
from feed_storage.records.ids import MAX_ID
from feed_storage.store.contract import Store
from feed_storage.store.erasures import deleted_among


@dataclass(frozen=True)
class HistoryReader:
    store: Store
    log: ActivityLog
    catalogs: Catalogs

    @asynccontextmanager
    async def snapshot(self, before: Mapping[int, int] | None = None) -> AsyncIterator["HistorySnapshot"]:
        """The events below these offsets of the log, or by default all that it has had so far."""
        if before is None:
            await self.log.settle()
        ends = await self.log.ends()
        offsets = ends if before is None else {partition: before.get(partition, 0) for partition in ends}
        with ExitStack() as stack:
            yield HistorySnapshot(self, offsets, stack)

    async def scan(
        self,
        since: int = 0,
        until: int = MAX_ID,
        *,
        actions: Collection[str] | None = None,
        actors: Collection[int] | None = None,
        columns: Sequence[str] = COLUMNS,
        before: Mapping[int, int] | None = None,
    ) -> AsyncIterator[pa.RecordBatch]:
        """`HistorySnapshot.scan`, of a snapshot of its own."""
        async with self.snapshot(before) as snapshot:
            async for events in snapshot.scan(since, until, actions=actions, actors=actors, columns=columns):
                yield events

    async def all(self) -> list[Activity]:
        """For a history that fits in memory."""
        return [row async for events in self.scan() for row in as_activity(events)]

    async def has_archived_events(self) -> bool:
        if not await self.catalogs.folder():
            return False
        return any(catalog.files for catalog in (await self.catalogs.of_all(range(self.log.partitions))).values())

    async def check(self) -> None:
        """Raises `Unavailable` if this process doesn't see the archive, or can't reach the log."""
        await self.catalogs.folder()
        await self.log.settle()

    async def unarchived_from(self, ends: Offsets) -> Offsets:
        """Where the log's events that the archive lacks begin, or else these ends."""
        # For a partition of which nothing is archived yet, only the group knows the first offset.
        committed = await self.log.committed(ARCHIVE)
        catalogs = await self.catalogs.of_all(ends)
        await check_offsets(self.log, catalogs)
        return {each: min(max(catalogs[each].offset, committed.get(each, 0)), end) for each, end in ends.items()}


def open_history(store: Store, log: ActivityLog, blobs: Blobs) -> HistoryReader:
    return HistoryReader(store, log, Catalogs(store.documents, blobs))


class HistorySnapshot:
    """The events below `offsets`, which are the same wherever they are kept when they are read.

    It holds up neither the archiver nor an erasure, so only erasure and retention can make two scans differ.
    """

    def __init__(self, history: HistoryReader, offsets: Offsets, stack: ExitStack) -> None:
        self.offsets = offsets
        self._history, self._stack = history, stack
        # Events below these offsets are read from the archive, and the others from a copy of the log.
        self._archived: Offsets = {}
        self._copies: list[FileReader] = []
        self._copying = asyncio.Lock()
        self._keys: apsw.Connection | None = None
        self._lowest_key = b""

    async def scan(
        self,
        since: int = 0,
        until: int = MAX_ID,
        *,
        actions: Collection[str] | None = None,
        actors: Collection[int] | None = None,
        columns: Sequence[str] = COLUMNS,
    ) -> AsyncIterator[pa.RecordBatch]:
        """The events from `since` up to, but without, `until`, each once, in the order of `ORDER`."""
        numbers = None if actors is None else np.array(list(actors), np.int64)
        selection = Selection(since, until, actions, numbers, columns)
        resume: Position = (since,)
        gone: FileGone | None = None
        while True:
            runs = [
                (reader.file.first, reader.events(replace(selection, since=resume[0], end=end)))
                for reader, end in await self._files(gone)
                if reader.file.last >= resume[0] and reader.file.first < until
            ]
            try:
                async for events in merged(runs):
                    if new := events.slice(count_before(events, resume)):
                        time, offset, partition = position_of(new, -1)
                        resume = time, offset, partition + 1
                        for batch in new.select(columns).to_batches(ROW_GROUP_ROWS):
                            yield batch
                return
            except FileGone as error:
                gone = error

    async def unrecorded(self, activity: Sequence[Activity]) -> list[Activity]:
        """Those whose keys the history lacks. It is for an import, whose keys come almost in ascending order."""
        if not activity:
            return []
        # Keys begin with a time, and this leaves some weeks of room for those that come late.
        lowest = min(row.key for row in activity)[:2]
        if self._keys is None or lowest < self._lowest_key:
            self._keys, self._lowest_key = await self._keys_from(lowest), lowest
        found = self._keys.executemany("SELECT key FROM keys WHERE key = ?", ([row.key] for row in activity))
        known = {key for (key,) in found}
        return [row for row in activity if row.key not in known]

    async def _keys_from(self, lowest: bytes) -> apsw.Connection:
        # SQLite keeps a database without a name in a temporary file, which ends with the process.
        db = self._stack.enter_context(closing(apsw.Connection("")))
        db.execute("CREATE TABLE keys (key PRIMARY KEY) WITHOUT ROWID; BEGIN")
        done, gone = set[str](), None
        while True:
            files = await self._files(gone)
            try:
                for reader, _ in files:
                    if reader.file.key not in done:
                        async for keys in reader.keys(lowest):
                            db.executemany("INSERT OR IGNORE INTO keys VALUES (?)", zip(keys))
                        done.add(reader.file.key)
                return db
            except FileGone as error:
                gone = error

    async def _files(self, gone: FileGone | None) -> list[tuple[FileReader, int]]:
        """Each file, with the offset below which its events count. Raises `gone` if its file has not been replaced."""
        async with self._copying:
            if not self._archived:
                await self._copy_log()
        catalogs = self._history.catalogs
        files = [
            (FileReader(file, catalogs.blobs.part), self._archived[partition])
            for partition, catalog in (await catalogs.of_all(self.offsets)).items()
            for file in catalog.files
        ]
        if gone and any(reader.file.key == gone.key for reader, _ in files):
            raise gone
        return files + [(reader, MAX_ID) for reader in self._copies]

    async def _copy_log(self) -> None:
        """The log is in order of arrival, so what the archive lacks is sorted into a temporary file."""
        file, start = self._stack.enter_context(tempfile.TemporaryFile()), None  # noqa: SIM115
        while True:
            earlier, start = start, await self._history.unarchived_from(self.offsets)
            if start == earlier:
                raise Unavailable("the activity log has dropped events that were never archived: is a worker running?")
            try:
                self._copies = [await asyncio.to_thread(_copied, file, each) async for each in self._in_log(start)]
                self._archived = start
                return
            except Trimmed:
                # The archiver has moved on since the catalogs were read.
                continue

    async def _in_log(self, start: Offsets) -> AsyncIterator[pa.Table]:
        batches = self._history.log.read_range(start, self.offsets)
        async for events in gathered((of_batch(batch) async for batch in batches), WRITTEN_AT_ONCE):
            if kept := await without_deleted(self._history.store, events):
                yield kept


async def without_deleted(store: Store, events: pa.Table) -> pa.Table:
    return without_actors(events, await deleted_among(store, np.unique(ints(events, "actor")).tolist()))


async def check_offsets(log: ActivityLog, catalogs: Mapping[int, Catalog]) -> None:
    """In a log that began again from 0, new events would be taken for ones that are archived."""
    ends = await log.ends()
    if any(catalog.offset > ends[partition] for partition, catalog in catalogs.items()):
        raise Unavailable("the activity log ends before the archive does: is HOMEFEED_KAFKA_URL that of this store?")


def _copied(file: IO[bytes], events: pa.Table) -> FileReader:
    start = file.tell()
    described, content = encode(in_order(events), f"the log's copy at byte {start}")
    try:
        file.write(content)
        file.flush()
    except OSError as error:
        raise Unavailable(f"can't write a temporary file ({error}): set TMPDIR to a folder with room") from error
    return FileReader(described, partial(_part, file, start))


async def _part(file: IO[bytes], file_start: int, _key: str, start: int, length: int) -> bytes:
    return os.pread(file.fileno(), length, file_start + start)

"""Everything that changes the archive. Any process may call it at any time: the catalog decides who was first."""

import asyncio
import secrets
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from time import monotonic

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from feed_storage.archive.catalog import Catalog, Catalogs
from feed_storage.archive.events import Selection, in_order, without_actors
from feed_storage.archive.history import without_deleted
from feed_storage.archive.layout import days_of, next_merge, split_by_day
from feed_storage.archive.parquet import ArchiveFile, FileGone, FileReader, encode
from feed_storage.records.clock import Clock
from feed_storage.store.contract import Store

_FOOTERS_AT_ONCE = 16
_ERASING_SECONDS = 1


@dataclass(frozen=True)
class ArchiveWriter:
    store: Store
    catalogs: Catalogs
    clock: Clock

    async def append(self, partition: int, events: pa.Table, end: int) -> None:
        """Archives the partition up to the offset `end`. `events` hold at least all that is missing below it."""
        # An erasure that finds no folder does nothing, so the folder is made before deleted accounts are looked up.
        await self.catalogs.begin()
        while (seen := await self.catalogs.get(partition)).offset < end:
            new = await without_deleted(self.store, Selection(start=seen.offset).of(events))
            await self._replace(partition, seen, [], new, end)

    async def add_restored(self, partition: int, events: pa.Table) -> None:
        """For events that were never in this store's log. Nothing else may write meanwhile."""
        await self._replace(partition, await self.catalogs.get(partition), [], events)

    async def merge_some(self, partition: int) -> bool:
        """Returns whether there was work."""
        seen = await self.catalogs.get(partition)
        if files := next_merge(seen.files, self.clock()):
            await self._rewrite(partition, seen, files, lambda events: events)
        return bool(files)

    async def expire_some(self, partition: int, before: int) -> bool:
        """Drops events from before a time. Returns whether there was work."""
        seen = await self.catalogs.get(partition)
        if whole := [file for file in seen.files if file.last < before]:
            await self._replace(partition, seen, whole, None)
        elif partly := [file for file in seen.files if file.first < before]:
            await self._rewrite(partition, seen, partly[:1], Selection(since=before).of)
        return any(file.first < before for file in seen.files)

    async def begin_erasure(self, partition: int, number: int, accounts: Collection[int]) -> None:
        """The accounts are marked as deleted by now, so files that are begun from here on are without them."""

        def begun(old: Catalog) -> Catalog:
            if old.erasure >= number:
                return old
            keys = frozenset(file.key for file in old.files)
            return replace(old, epoch=old.epoch + 1, erasure=number, leaving=tuple(accounts), unchecked=keys)

        await self.catalogs.change(partition, begun)

    async def erase_some(self, partition: int) -> bool:
        """Works on the partition's erasure for about a second. Returns whether there was work."""
        if not (seen := await self.catalogs.get(partition)).leaving:
            return False
        waiting, accounts = [file for file in seen.files if file.key in seen.unchecked], np.array(seen.leaving)
        clean, began = set[str](), monotonic()
        while waiting and monotonic() < began + _ERASING_SECONDS:
            some, waiting = waiting[:_FOOTERS_AT_ONCE], waiting[_FOOTERS_AT_ONCE:]
            try:
                holding = await asyncio.gather(*(self._reader(file).holds_any(accounts) for file in some))
            except FileGone as error:
                await self._raise_if_listed(partition, error)
                break
            clean.update(file.key for file, holds in zip(some, holding, strict=True) if not holds)
            for file in (file for file in some if file.key not in clean):
                new = await self._rewrite(partition, seen, [file], lambda events: without_actors(events, seen.leaving))
                clean.update(each.key for each in new)
                if monotonic() > began + _ERASING_SECONDS:
                    break

        def checked(old: Catalog) -> Catalog:
            if old.erasure != seen.erasure:
                return old
            unchecked = old.unchecked - clean
            return replace(old, unchecked=unchecked, leaving=old.leaving if unchecked else ())

        await self.catalogs.change(partition, checked)
        return True

    async def _rewrite(
        self, partition: int, seen: Catalog, files: Sequence[ArchiveFile], kept: Callable[[pa.Table], pa.Table]
    ) -> list[ArchiveFile]:
        try:
            parts = [kept(events) for file in files async for events in self._reader(file).events(Selection())]
        except FileGone as error:
            await self._raise_if_listed(partition, error)
            return []
        return await self._replace(partition, seen, files, pa.concat_tables(parts))

    async def _replace(
        self, partition: int, seen: Catalog, files: Sequence[ArchiveFile], events: pa.Table | None, end: int = 0
    ) -> list[ArchiveFile]:
        """Puts the events in the place of the files, and with `end` moves the offset. Returns the files that it wrote.

        Nothing changes if another writer has replaced one of the files since `seen`, or has moved the offset.
        """
        written = await self._write(partition, events) if events else []
        old_keys, new_keys = {file.key for file in files}, {file.key for file in written}

        def replaced(old: Catalog) -> Catalog:
            kept = tuple(file for file in old.files if file.key not in old_keys)
            if (
                old.epoch != seen.epoch
                or len(kept) + len(files) != len(old.files)
                or (end and old.offset != seen.offset)
            ):
                return old
            unchecked = (old.unchecked - old_keys) | new_keys if old.unchecked & old_keys else old.unchecked
            return replace(old, offset=end or old.offset, files=(*kept, *written), unchecked=unchecked)

        listed = {file.key for file in (await self.catalogs.change(partition, replaced)).files}
        for key in (old_keys | new_keys) - listed:
            await self.catalogs.blobs.delete(key)
        return written

    async def _write(self, partition: int, events: pa.Table) -> list[ArchiveFile]:
        folder, files = await self.catalogs.folder_of(partition), []
        for part in split_by_day(await asyncio.to_thread(in_order, events), self.clock()):
            key = f"{folder}{days_of(part)}.{secrets.token_hex(8)}.parquet"
            file, content = await asyncio.to_thread(encode, part, key)
            await self.catalogs.blobs.put(key, content)
            files.append(file)
        return files

    async def _raise_if_listed(self, partition: int, gone: FileGone) -> None:
        """A file that has gone is no fault if another writer has replaced it."""
        if any(file.key == gone.key for file in (await self.catalogs.get(partition)).files):
            raise gone

    def _reader(self, file: ArchiveFile) -> FileReader:
        return FileReader(file, self.catalogs.blobs.part)

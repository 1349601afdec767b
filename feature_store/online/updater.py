"""Folds new activity into the built-in rows. Any number of workers run it, each for its partitions.

A worker reads changes, and writes the urgent rows at once. From time to time it flushes: it writes all the others, and
commits its offsets. Whoever takes over a partition reads again from the last commit, and rows skip what they have.
"""

import asyncio
from contextlib import suppress
from time import monotonic

import numpy as np

from feature_store.arithmetic import Changes
from feature_store.online.cache import RowCache
from feature_store.online.catching_up import FLUSH_REQUEST, CatchUp
from feature_store.online.change_reader import ChangeReader, committed
from feature_store.online.editions import EDITION, SCHEMA, Edition, change_edition, read_edition
from feature_store.online.publishing import Publisher
from feature_store.online.rebuilding import Rebuilder
from feature_store.online.rows import LATEST_KEY
from feature_store.online.unwritten import Unwritten
from feature_store.online.writing import write_rows
from feed_storage.activity.contract import ActivityLog
from feed_storage.errors import Unavailable
from feed_storage.store.contract import Store

# Rows that only impressions have changed are written after this long, or once no change has come for this long.
FLUSH_SECONDS, _QUIET_SECONDS = 30, 3
_POLL_SECONDS = 0.02
_CLOSING_SECONDS = 5


class _EditionChanged(Exception):
    pass


class FeatureUpdater:
    def __init__(self, store: Store, activity: ActivityLog, cache: RowCache, rebuilder: Rebuilder) -> None:
        self._store, self._activity, self._cache, self._rebuilder = store, activity, cache, rebuilder
        self._stepping = asyncio.Lock()
        # While it is a member of the workers' group.
        self._reader: ChangeReader | None = None
        # The one that it folds for, or last did.
        self._edition: Edition | None = None
        self._publisher = Publisher(cache, Edition())
        self._unwritten = Unwritten()
        self._flushed = self._changed = monotonic()
        self._flush_request: bytes | None = None

    async def step(self, *, flush: bool = False) -> bool:
        """True while there is more to do at once."""
        async with self._stepping:
            try:
                reader = self._reader or await self._join()
                return bool(reader and await self._fold(reader, flush))
            except _EditionChanged:
                await self._leave()
                return True

    async def catch_up(self) -> None:
        """Returns when the rows reflect every event so far. It folds those partitions that no other worker has."""
        goal = CatchUp(self._store, self._activity)
        try:
            await self._activity.settle()
            while True:
                has_more = await self.step(flush=True)
                if await goal.is_done():
                    return
                await asyncio.sleep(0 if has_more else _POLL_SECONDS)
        finally:
            await self.close()

    async def close(self) -> None:
        """Flushes if it can, and leaves its partitions to others. A later step joins again."""
        async with self._stepping:
            try:
                with suppress(Unavailable, TimeoutError):
                    async with asyncio.timeout(_CLOSING_SECONDS):
                        if self._reader:
                            await self._flush(self._reader)
            finally:
                await self._leave()

    async def latest_event(self) -> int:
        """The time of the latest event that is in the rows, or 0."""
        keys = [LATEST_KEY % partition for partition in range(self._activity.partitions)]
        return max(map(int.from_bytes, (await self._store.feature_rows.get(keys)).values()), default=0)

    async def _join(self) -> ChangeReader | None:
        """None while another process rebuilds the rows."""
        edition = await read_edition(self._store)
        if edition.schema != SCHEMA and self._edition:
            # Two releases that each rebuilt the other's rows would never finish. The later to start wins.
            raise Unavailable("another release of homefeed has rebuilt the features: restart this process")
        if await self._needs_rebuilding(edition):
            await self._rebuilder.rebuild(instead_of=edition)
        _, edition = await change_edition(self._store, lambda same: same)
        if not edition.is_whole:
            return None
        if edition != self._edition:
            self._edition, self._publisher = edition, Publisher(self._cache, edition)
        self._reader = ChangeReader(self._store, self._activity, edition)
        return self._reader

    async def _needs_rebuilding(self, edition: Edition) -> bool:
        if edition.schema != SCHEMA:
            return True
        if not edition.is_built:
            return edition.lease <= self._rebuilder.clock()
        # A store that was restored or upgraded begins with a history that is not in its log.
        return not await self._store.documents.get(EDITION) and await self._rebuilder.history().has_archived_events()

    async def _leave(self) -> None:
        reader, self._reader, self._unwritten = self._reader, None, Unwritten()
        if reader:
            await reader.close()

    async def _confirm_edition(self) -> None:
        if await read_edition(self._store) != self._edition:
            raise _EditionChanged

    async def _fold(self, reader: ChangeReader, flush: bool) -> bool:
        unwritten, has_more = self._unwritten, True
        if not unwritten.is_full:
            batches, has_more = await reader.read(self._confirm_edition)
            unwritten.keep_only(reader.partitions)
            if not unwritten.ends:
                self._flushed = monotonic()
            for batch in batches:
                unwritten.add(batch)
                self._changed = monotonic() if len(batch.changes) else self._changed
        await self._check_cache(reader)
        if unwritten.ends and await self._is_flush_due(has_more, flush):
            await self._flush(reader)
        elif not has_more:
            await self._write(unwritten.of_urgent_rows())
            unwritten.urgent_rows_were_written()
        return has_more

    async def _check_cache(self, reader: ChangeReader) -> None:
        if gained := set(reader.partitions) - self._publisher.marks.keys():
            offsets = await committed(self._activity)
            self._publisher.take_over({partition: offsets.get(partition, 0) for partition in gained})
        await self._publisher.check(reader.partitions)

    async def _is_flush_due(self, has_more: bool, flush: bool) -> bool:
        now = monotonic()
        if self._unwritten.is_full or now - self._flushed >= FLUSH_SECONDS:
            return True
        if has_more:
            # A worker that is behind catches up soonest by writing each row seldom.
            return False
        earlier, self._flush_request = self._flush_request, await self._store.documents.get(FLUSH_REQUEST)
        is_asked = flush or self._flush_request != earlier
        return is_asked or not self._unwritten.has_impressions or now - self._changed >= _QUIET_SECONDS

    async def _flush(self, reader: ChangeReader) -> None:
        if ends := self._unwritten.ends:
            if not ends.keys() <= self._publisher.marks.keys():
                await self._check_cache(reader)
            await self._write(self._unwritten.all())
            await self._publisher.will_commit(ends)
            await reader.commit(ends)
            self._unwritten = Unwritten()

    async def _write(self, changes: Changes) -> None:
        if not (len(changes) and self._edition):
            return
        ends = self._unwritten.ends
        by_partition = np.array([ends.get(partition, 0) for partition in range(self._activity.partitions)])
        async for rows in write_rows(self._store, self._edition, changes, by_partition):
            await self._publisher.send(rows, ends.keys())

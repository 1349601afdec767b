"""Commits writes together with their change, and keeps the changes until they are finished.

A logged batch is isolated only within a partition, so an outbox row can be read long before the rest of its batch. A
relay that acted on it then would invalidate caches too early, and readers would fill them with the old values again.
So a row carries a way to redo its writes until they are known to have landed, and no change is handed out before that.
"""

import secrets
import zlib
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import count

import numpy as np
from msgspec import Struct, msgpack
from msgspec.structs import replace

from feed_storage.errors import Unavailable
from feed_storage.records.changes import OUTBOX_SHARDS, WHOLE, Change, DeadLetter, Share, Stale
from feed_storage.records.clock import SECOND, Clock
from feed_storage.records.ids import IMPORT_GENERATORS, SEQUENCE_BITS, Ints, generator_of, id_at
from feed_storage.store.cql.arrivals import Arrivals
from feed_storage.store.cql.database import Database, Write, fits_a_batch
from feed_storage.store.cql.redo_log import RedoLog
from feed_storage.store.cql.slotted_queue import SlottedQueue

# Writes in the redo log are left to their own writer for this long, before another process applies them.
_ABANDONED = 10 * SECOND
# A replay of Redis starts 5 s before its marker, so it always includes a change that is applied within this time.
_SURELY_REPLAYED = 2 * SECOND
_LANDED_AT_ONCE = 1000
_UNLEASED_IDS = len(IMPORT_GENERATORS) << SEQUENCE_BITS
_BURIED = "SELECT id, body, author, cause, dead FROM buried WHERE part = 0"
_AUTHORS, _FEEDS = "pulled_authors", "feeds"
_CHANGE = msgpack.Decoder(Change)


class _Redo(Struct, frozen=True, array_like=True):
    """A change's writes: under a name in the redo log, or else compressed in the row itself."""

    stash_name: bytes = b""
    outdates_feeds: bool = False
    packed_writes: bytes = b""


class CqlOutbox:
    def __init__(self, database: Database, clock: Clock) -> None:
        self._database, self._clock, self._redo_log = database, clock, RedoLog(database)
        self.changes, self.arrivals = SlottedQueue(database, "outbox", clock), Arrivals(database, clock)
        self._sequence = count(secrets.randbelow(_UNLEASED_IDS))

    def blank_change(self) -> Change:
        """For a write that Redis need not hear of. Its ID is outside the leased generators."""
        first = id_at(self._clock(), IMPORT_GENERATORS.start)
        return Change(first + next(self._sequence) % _UNLEASED_IDS, Stale())

    async def commit(self, writes: Sequence[Write], change: Change, *, blank: bool = False) -> None:
        redo = b""
        if writes and not blank:
            redo = msgpack.encode(_Redo(packed_writes=zlib.compress(msgpack.encode(writes), 1)))
        whole = writes if blank else [*writes, *self.changes.add(change.id, msgpack.encode(change), redo)]
        if fits_a_batch(whole):
            await self._database.atomically(whole)
            await self._added(change.id, whole)
            if redo:
                # The write has succeeded. If this fails, the relay only applies it a second time.
                with suppress(Unavailable):
                    await self._database.apply([self.changes.clear_redo(change.id)])
        else:
            await self.commit_logged(await self._redo_log.put_writes(writes), change, writes)
            if blank:
                await self._database.apply(self.changes.finish({change.id: msgpack.encode(change)}))

    async def commit_logged(
        self, name: bytes, change: Change, writes: Sequence[Write], *, outdates_feeds: bool = False
    ) -> None:
        """Commits writes from the redo log by writing the outbox row that names them.

        If we crash, `get` applies them.
        """
        redo = _Redo(name, outdates_feeds)
        row, *_ = self.changes.add(change.id, msgpack.encode(change), msgpack.encode(redo))
        await self._database.apply([self.changes.add_slot(change.id)])
        await self._database.apply([row])
        await self.changes.added(change.id)
        await self._apply(change.id, redo, writes)

    async def pending(self, limit: int, after: int = 0, share: Share = WHOLE) -> Ints:
        ids = await self.changes.unfinished(limit, after, share)
        query = "SELECT id FROM buried WHERE part = 0 AND id > ? AND dead = false ALLOW FILTERING"
        retried = [change for (change,) in await self._database.rows(query, after)]
        ids += (change for change in retried if share.has(generator_of(change) % OUTBOX_SHARDS))
        return np.unique(np.array(ids, np.int64))[:limit]

    async def size(self) -> int:
        return await self.changes.size() + sum(not dead for *_, dead in await self._database.rows(_BURIED))

    async def get(self, ids: Collection[int]) -> list[Change]:
        bodies = {}
        for change, done, body, redo in await self.changes.get(ids):
            if await self._land(change, body, redo) and not done:
                bodies[change] = body
        bodies |= await self._buried(set(ids) - bodies.keys())
        return [_CHANGE.decode(bodies[change]) for change in sorted(bodies)]

    async def land_unfinished(self) -> None:
        """Applies the writes of every unfinished change, without waiting for their writers, which may have died."""
        after = 0
        while ids := await self.changes.unfinished(_LANDED_AT_ONCE, after):
            for change, _, body, redo in await self.changes.get(ids):
                await self._land(change, body, redo, at_once=True)
            if len(ids) < _LANDED_AT_ONCE:
                return
            after = ids[-1]

    async def finish(self, ids: Collection[int]) -> None:
        bodies = {change: body for change, done, body, _ in await self.changes.get(ids) if not done}
        await self._database.apply(self.changes.finish(bodies))
        if buried := await self._buried(ids):
            await self._database.apply(("DELETE FROM buried WHERE part = 0 AND id = ?", [change]) for change in buried)
            await self._move(_AUTHORS)

    async def since(self, after: int, limit: int) -> list[Change]:
        rows = await self.changes.since(after, limit)
        for row in rows:
            # One that is left to its writer is unfinished, so the relay repeats it after it has landed.
            await self._land(*row)
        return [_CHANGE.decode(body) for _, body, _ in rows]

    async def forget(self, before: int) -> None:
        """Does nothing: finished changes expire by TTL."""

    async def bury(self, change: int, cause: str) -> None:
        for found in await self.get([change]):
            body = msgpack.encode(found)
            insert = "INSERT INTO buried (part, id, body, author, cause, dead) VALUES (0, ?, ?, ?, ?, true)"
            await self._database.write(insert, change, body, found.author, cause)
            # Readers must learn to pull the author before the change stops holding back the watermark.
            await self._move(_AUTHORS)
            await self._database.apply(self.changes.finish({change: body}))

    async def dead_letters(self) -> list[DeadLetter]:
        rows = await self._database.rows(_BURIED)
        return [DeadLetter(change, author, cause) for change, _, author, cause, dead in rows if dead]

    async def retry(self, ids: Collection[int]) -> None:
        rows = await self._database.rows_for(
            "SELECT id, writetime(dead) FROM buried WHERE part = ? AND id IN ?", ids, 0
        )
        update = "UPDATE buried USING TIMESTAMP ? SET dead = false WHERE part = 0 AND id = ?"
        await self._database.apply((update, (written + 1, change)) for change, written in rows)

    async def add_celebrities(self, authors: Collection[int]) -> None:
        query = "SELECT author, announced FROM celebrities WHERE part = ? AND author IN ?"
        announced = dict(await self._database.rows_for(query, authors, 0))
        if new := [author for author in authors if not announced.get(author)]:
            insert = "INSERT INTO celebrities (part, author, announced) VALUES (0, ?, ?) USING TIMESTAMP ?"
            await self._database.apply((insert, (author, False, 1)) for author in new)
            await self._move(_AUTHORS)
            await self._database.apply((insert, (author, True, 2)) for author in new)

    async def celebrities(self) -> Ints:
        rows = await self._database.rows("SELECT author FROM celebrities WHERE part = 0")
        return np.array([author for (author,) in rows], np.int64)

    async def undelivered_authors(self) -> Ints:
        rows = await self._database.rows("SELECT author FROM buried WHERE part = 0")
        return np.unique(np.array([author for (author,) in rows], np.int64))

    async def versions(self) -> tuple[int, int]:
        versions = dict(await self._database.rows("SELECT name, value FROM versions WHERE part = 0"))
        return versions.get(_AUTHORS, 0), versions.get(_FEEDS, 0)

    async def _move(self, name: str) -> None:
        """Increments a version, after the write that it announces.

        If two writers race to the same value, both had already written, so readers miss neither.
        """
        (value,) = await self._database.row("SELECT value FROM versions WHERE part = 0 AND name = ?", name) or (0,)
        insert = "INSERT INTO versions (part, name, value) VALUES (0, ?, ?) USING TIMESTAMP ?"
        await self._database.write(insert, name, value + 1, value + 1)

    async def _buried(self, ids: Collection[int]) -> dict[int, bytes]:
        if not ids:
            return {}
        query = "SELECT id, body FROM buried WHERE part = 0 AND id >= ? AND id <= ?"
        return {change: body for change, body in await self._database.rows(query, min(ids), max(ids)) if change in ids}

    async def _land(self, change: int, body: bytes, packed_redo: bytes, *, at_once: bool = False) -> bool:
        """Applies a change's writes unless they are known to have landed. False if they are left to their writer."""
        if not packed_redo:
            return True
        redo = msgpack.decode(packed_redo, type=_Redo)
        if redo.stash_name and not at_once and change > id_at(self._clock() - _ABANDONED):
            return False
        if change < id_at(self._clock() - _SURELY_REPLAYED):
            await self._leave_receipt(_CHANGE.decode(body))
        if redo.stash_name:
            await self._apply(change, redo, await self._redo_log.writes(redo.stash_name))
        else:
            await self._apply(change, redo, msgpack.decode(zlib.decompress(redo.packed_writes)))
        return True

    async def _leave_receipt(self, change: Change) -> None:
        """Writes a finished copy under a current ID, since a replay goes by ID and may start after this change's."""
        receipt = replace(change, id=self.blank_change().id)
        body = msgpack.encode(receipt)
        await self._database.apply([self.changes.add_slot(receipt.id), *self.changes.finish({receipt.id: body})])

    async def _apply(self, change: int, redo: _Redo, writes: Sequence[Write]) -> None:
        await self._database.apply(writes)
        await self.arrivals.added(change)
        if redo.outdates_feeds:
            await self._move(_FEEDS)
        await self._database.apply([self.changes.clear_redo(change)])
        if redo.stash_name:
            await self._redo_log.drop(redo.stash_name)

    async def _added(self, change: int, writes: Sequence[Write]) -> None:
        await self.changes.added(change, writes)
        await self.arrivals.added(change, writes)

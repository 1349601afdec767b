"""Commits writes together with their change, and keeps the changes until they are finished."""

import secrets
from collections.abc import Collection, Sequence
from itertools import count

import numpy as np
from msgspec import msgpack

from feed_storage.records.changes import Change, DeadLetter, Stale
from feed_storage.records.clock import SECOND, Clock
from feed_storage.records.ids import IMPORT_GENERATORS, SEQUENCE_BITS, Ints, id_at
from feed_storage.truth.cql.database import Database, Write, fits_a_batch
from feed_storage.truth.cql.lane import Lane
from feed_storage.truth.cql.stash import Stash

# Stashed writes are left to their own writer for this long.
_ABANDONED = 10 * SECOND
_UNLEASED_IDS = len(IMPORT_GENERATORS) << SEQUENCE_BITS
_BURIED = "SELECT id, body, author, cause, dead FROM buried WHERE part = 0"
_AUTHORS, _FEEDS = "pulled_authors", "feeds"
_CHANGE = msgpack.Decoder(Change)


class CqlOutbox:
    def __init__(self, database: Database, clock: Clock) -> None:
        self._database, self._clock, self._stash = database, clock, Stash(database)
        self.changes, self.arrivals = Lane(database, "outbox", clock), Lane(database, "arrivals", clock)
        self._sequence = count(secrets.randbelow(_UNLEASED_IDS))

    def blank_change(self) -> Change:
        """For a write that Redis need not hear of. Its ID is outside the leased generators."""
        first = id_at(self._clock(), IMPORT_GENERATORS.start)
        return Change(first + next(self._sequence) % _UNLEASED_IDS, Stale())

    async def commit(self, writes: Sequence[Write], change: Change, *, blank: bool = False) -> None:
        whole = writes if blank else [*writes, *self.changes.add(change.id, msgpack.encode(change))]
        if fits_a_batch(whole):
            await self._database.atomically(whole)
            await self._added(change.id)
        else:
            await self.commit_stashed(await self._stash.put_writes(writes), change, writes)
            if blank:
                await self._database.apply(self.changes.finish({change.id: msgpack.encode(change)}))

    async def commit_stashed(
        self, name: bytes, change: Change, writes: Sequence[Write], *, outdates_feeds: bool = False
    ) -> None:
        """The outbox row is the commit. It names the writes, and `get` applies them if we don't live to."""
        row, slot = self.changes.add(change.id, msgpack.encode(change), msgpack.encode((name, outdates_feeds)))
        await self._database.apply([slot])
        await self._database.apply([row])
        await self.changes.added(change.id)
        await self._apply(change.id, name, outdates_feeds, writes)

    async def pending(self, limit: int, after: int = 0) -> Ints:
        ids = await self.changes.unfinished(limit, after)
        retried = "SELECT id FROM buried WHERE part = 0 AND id > ? AND dead = false LIMIT ? ALLOW FILTERING"
        ids += (change for (change,) in await self._database.rows(retried, after, limit))
        return np.unique(np.array(ids, np.int64))[:limit]

    async def size(self) -> int:
        return await self.changes.size() + sum(not dead for *_, dead in await self._database.rows(_BURIED))

    async def get(self, ids: Collection[int]) -> list[Change]:
        bodies = {}
        for change, done, body, redo in await self.changes.get(ids):
            if redo:
                if change > id_at(self._clock() - _ABANDONED):
                    continue
                name, outdates_feeds = msgpack.decode(redo)
                await self._apply(change, name, outdates_feeds, await self._stash.writes(name))
            if not done:
                bodies[change] = body
        bodies |= await self._buried(set(ids) - bodies.keys())
        return [_CHANGE.decode(bodies[change]) for change in sorted(bodies)]

    async def finish(self, ids: Collection[int]) -> None:
        bodies = {change: body for change, done, body, _ in await self.changes.get(ids) if not done}
        await self._database.apply(self.changes.finish(bodies))
        if buried := await self._buried(ids):
            await self._database.apply(("DELETE FROM buried WHERE part = 0 AND id = ?", [change]) for change in buried)
            await self._move(_AUTHORS)

    async def since(self, after: int, limit: int) -> list[Change]:
        return [_CHANGE.decode(body) for _, body in await self.changes.since(after, limit)]

    async def forget(self, before: int) -> None:
        """Finished changes expire by themselves."""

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
        """Called after the write. Two that move it to the same value had both written by then, so none is missed."""
        (value,) = await self._database.row("SELECT value FROM versions WHERE part = 0 AND name = ?", name) or (0,)
        insert = "INSERT INTO versions (part, name, value) VALUES (0, ?, ?) USING TIMESTAMP ?"
        await self._database.write(insert, name, value + 1, value + 1)

    async def _buried(self, ids: Collection[int]) -> dict[int, bytes]:
        if not ids:
            return {}
        query = "SELECT id, body FROM buried WHERE part = 0 AND id >= ? AND id <= ?"
        return {change: body for change, body in await self._database.rows(query, min(ids), max(ids)) if change in ids}

    async def _apply(self, change: int, name: bytes, outdates_feeds: bool, writes: Sequence[Write]) -> None:
        await self._database.apply(writes)
        await self.arrivals.added(change)
        if outdates_feeds:
            await self._move(_FEEDS)
        await self._database.apply([self.changes.clear_redo(change)])
        await self._stash.drop(name)

    async def _added(self, change: int) -> None:
        await self.changes.added(change)
        await self.arrivals.added(change)

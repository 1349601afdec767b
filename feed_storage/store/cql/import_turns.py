"""Imports commit one batch at a time, each in a turn that another writer can end before it commits."""

from collections.abc import Sequence

from msgspec import msgpack

from feed_storage.records.changes import Change
from feed_storage.store.cql.database import Database, Write
from feed_storage.store.cql.outbox import CqlOutbox
from feed_storage.store.cql.redo_log import RedoLog
from feed_storage.store.cql.registers import Register


def holder_of(turn: int) -> bytes:
    return b"import %d" % turn


def distinct(writes: Sequence[Write]) -> list[Write]:
    """Many rows touch the same bucket."""
    return list({(cql, repr(values)): (cql, values) for cql, values in writes}.values())


class ImportTurns:
    def __init__(self, database: Database, outbox: CqlOutbox) -> None:
        self._register, self._redo_log, self._outbox = Register(database, "imports"), RedoLog(database), outbox

    async def settle(self) -> int:
        """The present turn, once the batch of the one before is applied."""
        turn, value = await self._register.read()
        if value:
            name, change, outdates_feeds = msgpack.decode(value, type=tuple[bytes, Change, bool])
            if writes := await self._redo_log.writes(name):
                await self._outbox.commit_logged(name, change, writes, outdates_feeds=outdates_feeds)
        return turn

    async def land_unfinished(self) -> None:
        """Applies what dead writers left half done: an import's batch, and any other committed write."""
        await self.settle()
        await self._outbox.land_unfinished()

    async def commit(self, turn: int, writes: Sequence[Write], change: Change, outdates_feeds: bool) -> bool:
        name = await self._redo_log.put_writes(writes)
        if not await self._register.swap(turn, msgpack.encode((name, change, outdates_feeds))):
            await self._redo_log.drop(name)
            return False
        await self._outbox.commit_logged(name, change, writes, outdates_feeds=outdates_feeds)
        return True

    async def end(self, holder: bytes) -> None:
        """If the holder is an import's turn, ensures that its batch is either applied or can never commit."""
        while holder.startswith(b"import ") and holder == holder_of(turn := await self.settle()):
            await self._register.swap(turn, b"")

"""A redo log for writes that are too large for one batch.

They are saved here first, so that any process can apply them if their writer dies. The table is named `stash`.
"""

import secrets
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec import msgpack

from feed_storage.store.cql.database import FINAL, FIRST, Database, Write
from feed_storage.store.cql.registers import Register

_PART_BYTES = 512 * 1024
_PUT = f"INSERT INTO stash (name, part, content) VALUES (?, ?, ?) USING TIMESTAMP {FIRST} AND TTL ?"


@dataclass
class RedoLog:
    database: Database

    async def put(self, name: bytes, content: bytes, seconds: int = 0) -> None:
        packed = zlib.compress(content, 1)
        starts = range(0, len(packed), _PART_BYTES)
        await self.database.apply((_PUT, (name, at, packed[at : at + _PART_BYTES], seconds)) for at in starts)

    async def get(self, name: bytes) -> bytes | None:
        parts = await self.database.rows("SELECT content FROM stash WHERE name = ?", name)
        return zlib.decompress(b"".join(content for (content,) in parts)) if parts else None

    async def drop(self, name: bytes) -> None:
        await self.database.write(f"DELETE FROM stash USING TIMESTAMP {FINAL} WHERE name = ?", name)

    async def put_writes(self, writes: Sequence[Write]) -> bytes:
        """Saves the writes, and returns their name.

        Whoever applies them drops them afterwards, so a name with no writes under it has been applied.
        """
        name = secrets.token_bytes(16)
        await self.put(name, msgpack.encode(writes))
        return name

    async def writes(self, name: bytes) -> list[Write]:
        content = await self.get(name)
        writes: list[Write] = msgpack.decode(content) if content else []
        return writes


class Turns:
    """A stored number that changes atomically with any number of other writes.

    Each change is a turn. Of the writers who read the same turn, only one can take the next.
    """

    def __init__(self, database: Database, name: str) -> None:
        self._database, self._register, self._redo_log = database, Register(database, name), RedoLog(database)
        self._applied = b""

    async def peek(self) -> tuple[int, int, list[Write]]:
        """The turn, its number, and those of its writes that may not have been applied."""
        turn, number, name = await self._read()
        return turn, number, await self._unapplied(name)

    async def settle(self) -> tuple[int, int]:
        """The turn and its number, once its writes are applied."""
        turn, number, name = await self._read()
        if writes := await self._unapplied(name):
            await self._apply(name, writes)
        return turn, number

    async def take(self, turn: int, number: int, writes: Sequence[Write]) -> bool:
        """Sets the number and applies the writes, if `turn`, which `settle` returned, is still the latest."""
        name = await self._redo_log.put_writes(writes)
        if not await self._register.swap(turn, msgpack.encode((number, name))):
            await self._redo_log.drop(name)
            return False
        await self._apply(name, writes)
        return True

    async def _read(self) -> tuple[int, int, bytes]:
        turn, value = await self._register.read()
        number, name = msgpack.decode(value) if turn else (0, b"")
        return turn, number, name

    async def _unapplied(self, name: bytes) -> list[Write]:
        if not name or name == self._applied:
            return []
        if not (writes := await self._redo_log.writes(name)):
            self._applied = name
        return writes

    async def _apply(self, name: bytes, writes: Sequence[Write]) -> None:
        await self._database.apply(writes)
        await self._redo_log.drop(name)
        self._applied = name

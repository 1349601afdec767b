"""Writes too many for one batch are stashed first, so that anyone can apply them if their writer dies."""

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
        """Returns their name. Whoever applies them drops them, so a name without writes has been applied."""
        name = secrets.token_bytes(16)
        await self.put(name, msgpack.encode(writes))
        return name

    async def writes(self, name: bytes) -> list[Write]:
        content = await self.get(name)
        writes: list[Write] = msgpack.decode(content) if content else []
        return writes


class Turns:
    """A number that moves together with any writes. Of the writers who read the same turn, one wins."""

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
        """`turn` comes from `settle`."""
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

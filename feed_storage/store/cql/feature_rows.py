"""Packed feature rows, and how much of the history they reflect.

Every write has the same timestamp, and CQL settles such a tie in favour of the greater value. A row begins with its
version, so the newest stays whatever order the writes land in. After the version we put the time of writing.
"""

from collections.abc import Collection, Mapping

from feed_storage.records.clock import Clock
from feed_storage.store.cql.database import FIRST, Database, Write
from feed_storage.store.cql.redo_log import Turns
from feed_storage.store.feature_versions import position_of

_VERSION_BYTES, _TIME_BYTES = 8, 8
_PUT = f"UPDATE feature_rows USING TIMESTAMP {FIRST} SET row = ? WHERE key = ?"


def as_row(stored: bytes) -> bytes:
    return stored[:_VERSION_BYTES] + stored[_VERSION_BYTES + _TIME_BYTES :]


class CqlFeatureRows:
    def __init__(self, database: Database, clock: Clock) -> None:
        self._database, self._clock, self._turns = database, clock, Turns(database, "features")
        self._written = 0

    async def get(self, keys: Collection[bytes]) -> dict[bytes, bytes]:
        *_, unapplied = await self._turns.peek()
        found = dict(await self._database.rows_for("SELECT key, row FROM feature_rows WHERE key IN ?", keys))
        wanted = set(keys)
        found |= {key: max(row, found.get(key, b"")) for _, (row, key) in unapplied if key in wanted}
        return {key: as_row(stored) for key, stored in found.items()}

    async def put(self, rows: Mapping[bytes, bytes]) -> None:
        await self._database.apply(self._putting(rows))

    async def position(self) -> int:
        return position_of((await self._turns.peek())[1])

    async def advance(self, rows: Mapping[bytes, bytes], old: int, new: int) -> bool:
        turn, position = await self._turns.settle()
        return position == old and await self._turns.take(turn, new, self._putting(rows))

    def _putting(self, rows: Mapping[bytes, bytes]) -> list[Write]:
        self._written = max(self._written + 1, self._clock() * 1000)
        time = self._written.to_bytes(_TIME_BYTES)
        return [(_PUT, (row[:_VERSION_BYTES] + time + row[_VERSION_BYTES:], key)) for key, row in rows.items()]

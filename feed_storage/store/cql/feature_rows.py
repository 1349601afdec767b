"""Packed feature rows.

Every write has the same timestamp, and CQL settles such a tie in favour of the greater value. A row begins with its
version, so the newest stays whatever order the writes land in. After the version we put the time of writing.
"""

from collections.abc import Collection, Mapping

from feed_storage.records.clock import Clock
from feed_storage.store.cql.database import FIRST, Database

_VERSION_BYTES, _TIME_BYTES = 8, 8
_PUT = f"UPDATE feature_rows USING TIMESTAMP {FIRST} SET row = ? WHERE key = ?"


def as_row(stored: bytes) -> bytes:
    return stored[:_VERSION_BYTES] + stored[_VERSION_BYTES + _TIME_BYTES :]


class CqlFeatureRows:
    def __init__(self, database: Database, clock: Clock) -> None:
        self._database, self._clock = database, clock
        self._written = 0

    async def get(self, keys: Collection[bytes]) -> dict[bytes, bytes]:
        found = await self._database.rows_for("SELECT key, row FROM feature_rows WHERE key IN ?", keys)
        return {key: as_row(stored) for key, stored in found}

    async def put(self, rows: Mapping[bytes, bytes]) -> None:
        self._written = max(self._written + 1, self._clock() * 1000)
        time = self._written.to_bytes(_TIME_BYTES)
        await self._database.apply(
            (_PUT, (row[:_VERSION_BYTES] + time + row[_VERSION_BYTES:], key)) for key, row in rows.items()
        )

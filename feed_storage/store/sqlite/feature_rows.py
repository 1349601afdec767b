"""Packed feature rows.

Rows cross to and from SQLite joined into one value, because each row that it handles must win the GIL again. They go
in the order of their keys, so that each page is visited once.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import accumulate, pairwise

import msgspec

from feed_storage.store.sqlite.database import Connection, Database

_GET = """
    SELECT json_group_array(wanted.key), json_group_array(length(row)), CAST(group_concat(row, '') AS BLOB)
    FROM json_each(?) AS wanted CROSS JOIN feature_rows ON feature_rows.key = unhex(wanted.value)"""
_PUT = """
    INSERT INTO feature_rows SELECT unhex(value ->> 0), substr(?1, value ->> 1, value ->> 2) FROM jsonb_each(?2)
    WHERE true ON CONFLICT DO UPDATE SET row = excluded.row WHERE substr(excluded.row, 1, 8) >= substr(row, 1, 8)"""


def _put(db: Connection, rows: Mapping[bytes, bytes]) -> None:
    starts = accumulate(map(len, rows.values()), initial=1)
    indexes = [(key.hex(), start, len(row)) for (key, row), start in zip(rows.items(), starts, strict=False)]
    db.execute(_PUT, (b"".join(rows.values()), msgspec.json.encode(sorted(indexes)).decode()))


@dataclass
class SqliteFeatureRows:
    database: Database

    async def get(self, keys: Collection[bytes]) -> dict[bytes, bytes]:
        wanted = sorted(keys)
        hexes = msgspec.json.encode([key.hex() for key in wanted]).decode()
        [(found, sizes, joined)] = await self.database.rows(_GET, hexes)
        spans = pairwise(accumulate(msgspec.json.decode(sizes), initial=0))
        return {
            wanted[at]: joined[start:end] for at, (start, end) in zip(msgspec.json.decode(found), spans, strict=True)
        }

    async def put(self, rows: Mapping[bytes, bytes]) -> None:
        await self.database.write(lambda db: _put(db, rows))

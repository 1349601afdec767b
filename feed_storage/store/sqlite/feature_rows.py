"""Packed feature rows.

Rows cross to and from SQLite joined into one value, because each row that it handles must win the GIL again. They go
in the order of their keys, so that each page is visited once.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from itertools import accumulate, pairwise

import msgspec

from feed_storage.store.sqlite.database import Connection, Database

_GET = """
    SELECT json_group_array(wanted.key), json_group_array(length(row)), CAST(group_concat(row, '') AS BLOB)
    FROM jsonb_each(?) AS wanted CROSS JOIN feature_rows ON feature_rows.key = unhex(wanted.value)"""
# For rows of one length. The `key` of a JSON list's value is its index.
_PUT = """
    INSERT INTO feature_rows SELECT unhex(value), substr(?1, key * ?2 + 1, ?2) FROM jsonb_each(?3)
    WHERE true ON CONFLICT DO UPDATE SET row = excluded.row WHERE substr(excluded.row, 1, 8) >= substr(row, 1, 8)"""


def _as_hex(keys: Iterable[bytes]) -> str:
    return msgspec.json.encode(list(map(bytes.hex, keys))).decode()


def _put(db: Connection, rows: Mapping[bytes, bytes]) -> None:
    by_length: defaultdict[int, list[bytes]] = defaultdict(list)
    for key in sorted(rows):
        by_length[len(rows[key])].append(key)
    for length, keys in by_length.items():
        db.execute(_PUT, (b"".join(map(rows.__getitem__, keys)), length, _as_hex(keys)))


@dataclass
class SqliteFeatureRows:
    database: Database

    async def get(self, keys: Collection[bytes]) -> dict[bytes, bytes]:
        wanted = sorted(keys)
        [(found, sizes, joined)] = await self.database.rows(_GET, _as_hex(wanted), touches=len(wanted))
        spans = pairwise(accumulate(msgspec.json.decode(sizes), initial=0))
        return {
            wanted[at]: joined[start:end] for at, (start, end) in zip(msgspec.json.decode(found), spans, strict=True)
        }

    async def put(self, rows: Mapping[bytes, bytes]) -> None:
        await self.database.write(lambda db: _put(db, rows))

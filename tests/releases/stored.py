"""Puts back what release 0.1.0 stored. `write_0_1_0.py` made it, and says what the community holds."""

import json
import lzma
import tarfile
from pathlib import Path
from unittest.mock import patch

from feed_storage.store.cql import schema
from feed_storage.store.cql_url import parse_url

FOLDER = Path(__file__).parent / "0.1.0"
BACKUP = FOLDER / "homefeed.backup"


def facts_of(kind):
    return json.loads((FOLDER / f"{kind}.json").read_text())


def unpack_data(kind, data_dir):
    with tarfile.open(FOLDER / f"{kind}-data.tar.xz") as archive:
        for entry in archive:
            (data_dir / entry.name).parent.mkdir(parents=True, exist_ok=True)
            (data_dir / entry.name).write_bytes(archive.extractfile(entry).read())
    return data_dir


def load_cells(keyspace):
    """Makes a keyspace of format 1, and writes each cell with the timestamp and the TTL that it had."""
    with patch.object(schema, "FORMAT_VERSION", 1):
        schema.set_up(parse_url(keyspace.url))
    keyspace.session.set_keyspace(keyspace.name)
    tables = json.loads(lzma.decompress((FOLDER / "cql-cells.json.xz").read_bytes()))
    for table, rows in tables.items():
        writes = []
        for row in rows:
            by_stamp = {} if row["cells"] else {(1, 0): {}}
            for cell, (value, written, ttl) in row["cells"].items():
                by_stamp.setdefault((written, ttl), {})[cell] = value
            for (written, ttl), cells in by_stamp.items():
                values = row["key"] | cells
                insert = (
                    f"INSERT INTO {table} ({', '.join(values)}) VALUES ({', '.join(['fromJson(%s)'] * len(values))})"
                )
                insert += f" USING TIMESTAMP {written} AND TTL {ttl}"
                writes.append(keyspace.session.execute_async(insert, list(values.values())))
        for write in writes:
            write.result()

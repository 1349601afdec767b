"""Tables that only grow, as Parquet blobs named `log/<table>/<day>/<time>-<tag>.parquet`.

A merge writes its file before it deletes its parts, so no row is ever missing, but a reader may meet one twice.
"""

import asyncio
import secrets
from collections.abc import AsyncIterator, Collection, Sequence
from datetime import UTC, datetime
from hashlib import blake2b
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import structlog

from feed_storage.blobs import Blobs
from feed_storage.records.clock import MINUTE, SECOND

MERGE_PERIOD = 10 * MINUTE

# Larger files aren't worth writing twice.
_SMALL_BYTES = 256 * 1024
_SMALL = ".small.parquet"
_MOST_PARTS = 128
_ERASED_AT_ONCE = 16

log = structlog.get_logger()


class EventLog:
    def __init__(self, blobs: Blobs, table: str) -> None:
        self._blobs = blobs
        self._prefix = f"log/{table}/"

    async def append(self, rows: pa.Table, now: int) -> None:
        """`now` is no earlier than any of the rows."""
        content = await asyncio.to_thread(_encode, [rows])
        ending = _SMALL if len(content) < _SMALL_BYTES else ".parquet"
        await self._blobs.put(self._key(now, secrets.token_hex(8) + ending), content)

    async def read(self, since: int = 0) -> AsyncIterator[pa.Table]:
        """Each file written at or after `since`. Their columns may differ."""
        done: set[str] = set()
        merged_meanwhile = True
        while merged_meanwhile:
            merged_meanwhile = False
            for key in await self._blobs.list(self._prefix):
                if key not in done and _time(key) >= since:
                    done.add(key)
                    if (content := await self._blobs.get(key)) is None:
                        merged_meanwhile = True
                    elif (rows := await asyncio.to_thread(_decode, key, content)) is not None:
                        yield rows

    async def tidy(self, now: int, keep: int) -> None:
        """Deletes files over `keep` milliseconds old, and merges the small ones of each period that has ended."""
        small = []
        for key in await self._blobs.list(self._prefix):
            if _time(key) < now - keep:
                await self._blobs.delete(key)
            elif key.endswith(_SMALL) and _period(key) < now // MERGE_PERIOD:
                small.append(key)
        for _, of_period in groupby(small, _period):
            keys = list(of_period)
            for start in range(0, len(keys) - 1, _MOST_PARTS):
                await self._merge(keys[start : start + _MOST_PARTS])

    async def _merge(self, keys: Sequence[str]) -> None:
        parts = {}
        for key in keys:
            if (content := await self._blobs.get(key)) is None:
                return  # Another server is merging them.
            if (rows := await asyncio.to_thread(_decode, key, content)) is not None:
                parts[key] = rows
        if len(parts) > 1:
            # Named after its parts, so that two servers that both merge them write one file.
            name = blake2b("".join(parts).encode(), digest_size=8).hexdigest() + ".parquet"
            merged = await asyncio.to_thread(_encode, list(parts.values()))
            await self._blobs.put(self._key(_time(keys[-1]), name), merged)
            for key in parts:
                await self._blobs.delete(key)

    def _key(self, time: int, name: str) -> str:
        return f"{self._prefix}{datetime.fromtimestamp(time // SECOND, UTC):%Y-%m-%d}/{time:013d}-{name}"


async def erase_viewers(blobs: Blobs, viewers: Collection[int], after: str) -> str | None:
    """Takes their rows out of a few files of any table. Returns the key to go on after, or None at the end."""
    if not after:
        await blobs.drop_drafts("log/")
    keys = await blobs.list("log/", after, _ERASED_AT_ONCE)
    for key in keys:
        content = await blobs.get(key)
        rows = await asyncio.to_thread(_decode, key, content) if content else None
        if rows and "viewer" in rows.column_names and (theirs := np.isin(rows["viewer"], list(viewers))).any():
            if theirs.all():
                await blobs.delete(key)
            else:
                await blobs.put(key, await asyncio.to_thread(_encode, [rows.filter(~theirs)]))
    return keys[-1] if len(keys) == _ERASED_AT_ONCE else None


def _time(key: str) -> int:
    return int(key.rpartition("/")[2].partition("-")[0])


def _period(key: str) -> int:
    return _time(key) // MERGE_PERIOD


def _encode(parts: Sequence[pa.Table]) -> bytes:
    sink = pa.BufferOutputStream()
    # Dictionaries and statistics would cost several times the CPU of all the rest.
    rows = pa.concat_tables(parts, promote_options="default")
    pq.write_table(rows, sink, compression="lz4", use_dictionary=False, write_statistics=False)
    return bytes(sink.getvalue())


def _decode(key: str, content: bytes) -> pa.Table | None:
    try:
        return pq.ParquetFile(pa.BufferReader(content)).read(use_threads=False)
    except (pa.ArrowException, OSError) as error:
        log.warning("skipped a damaged file of the event log", file=key, cause=str(error))
        return None

"""Tables that only grow, as Parquet blobs named `log/<table>/<day>/<time>-<tag>.parquet`.

A merge writes its file before it deletes its parts, so no row is ever missing, but a reader may meet one twice.
"""

import asyncio
import secrets
from collections.abc import AsyncIterator, Collection, Sequence
from datetime import UTC, datetime
from hashlib import blake2b
from itertools import groupby
from time import monotonic

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import structlog

from feed_storage.blobs import Blobs
from feed_storage.records.clock import MINUTE, SECOND
from feed_storage.records.ids import Ints

MERGE_PERIOD = 10 * MINUTE

# Larger files aren't worth writing twice.
_SMALL_BYTES = 256 * 1024
_SMALL = ".small.parquet"
_MOST_PARTS = 128
_LISTED_AT_ONCE, _ERASED_AT_ONCE, _ERASING_SECONDS = 1000, 8, 1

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
    """Takes their rows out of any table's files for about a second. Returns the key to go on after, or None."""
    if not after:
        await blobs.drop_drafts("log/")
    keys, numbers = await blobs.list("log/", after, _LISTED_AT_ONCE), np.array(list(viewers))
    began = monotonic()
    for start in range(0, len(keys), _ERASED_AT_ONCE):
        some = keys[start : start + _ERASED_AT_ONCE]
        await asyncio.gather(*(_erase_from(blobs, key, numbers) for key in some))
        if monotonic() > began + _ERASING_SECONDS:
            return some[-1]
    return keys[-1] if len(keys) == _LISTED_AT_ONCE else None


async def _erase_from(blobs: Blobs, key: str, viewers: Ints) -> None:
    if not (content := await blobs.get(key)):
        return
    column = await asyncio.to_thread(_decode, key, content, ["viewer"])
    if not (column and column.column_names and (theirs := np.isin(column["viewer"], viewers)).any()):
        return
    if theirs.all():
        await blobs.delete(key)
    elif rows := await asyncio.to_thread(_decode, key, content):
        await blobs.put(key, await asyncio.to_thread(_encode, [rows.filter(~theirs)]))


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


def _decode(key: str, content: bytes, columns: Sequence[str] | None = None) -> pa.Table | None:
    try:
        return pq.ParquetFile(pa.BufferReader(content)).read(columns, use_threads=False)
    except (pa.ArrowException, OSError) as error:
        log.warning("skipped a damaged file of the event log", file=key, cause=str(error))
        return None

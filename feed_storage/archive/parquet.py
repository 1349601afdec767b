"""One Parquet file of the archive, which is read a piece at a time, so that a bucket need not send all of it.

Its row groups follow each other in time. Within one, the rows are grouped by actor and page, which makes the
impressions that clients report much smaller, and a reader puts them back in order.
"""

import asyncio
import base64
import io
import zlib
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from msgspec import Struct

from feed_storage.archive.events import COLUMNS, Selection, in_order, ints
from feed_storage.errors import Unavailable
from feed_storage.records.ids import Ints

ROW_GROUP_ROWS = 1 << 16

_DELTAS = dict.fromkeys(("time", "offset"), "DELTA_BINARY_PACKED")
# The footer lists the file's actors under this name, so that an erasure reads no event of a file without its accounts.
_ACTORS = b"homefeed.actors"


class ArchiveFile(Struct, frozen=True, array_like=True, gc=False):
    key: str
    # The times of its first and last events.
    first: int
    last: int
    rows: int
    # In bytes: the whole file, and its footer.
    size: int
    footer: int


class FileGone(Unavailable):
    """Usually a merge or an erasure has replaced it, and the catalog names another."""

    def __init__(self, key: str) -> None:
        super().__init__(f"{key} is missing from the data directory or the bucket: put it back, or restore a backup")
        self.key = key


def encode(events: pa.Table, key: str) -> tuple[ArchiveFile, bytes]:
    """`events` are in order, and there is at least one."""
    times, actors, sink = ints(events, "time"), ints(events, "actor"), pa.BufferOutputStream()
    stored = _with(events, time=events["time"].cast(pa.timestamp("ms")))
    stored = _with(stored, root=pc.if_else(pc.equal(events["root"], events["post"]), None, events["root"]))
    with pq.ParquetWriter(
        sink,
        stored.schema,
        compression="zstd",
        compression_level={"post": 3},
        # Posts and authors repeat too seldom: without a dictionary they are smaller, and written three times as fast.
        use_dictionary=["partition", "actor", "action", "dwell_ms", "request_id"],
        column_encoding=_DELTAS,
        write_statistics=["time", "actor", "key"],
        write_page_checksum=True,
        store_schema=False,
    ) as writer:
        for start in range(0, len(stored), ROW_GROUP_ROWS):
            group = stored.slice(start, ROW_GROUP_ROWS)
            writer.write_table(group.take(np.lexsort([ints(group, "offset"), ints(group, "actor")])))
        gaps = np.diff(np.unique(actors), prepend=0).astype("<i8")
        writer.add_key_value_metadata({_ACTORS: base64.b64encode(zlib.compress(gaps.tobytes(), 1))})
    content = sink.getvalue().to_pybytes()
    # A Parquet file ends with its footer, the footer's length in 4 bytes, and 4 bytes of magic.
    footer = int.from_bytes(content[-8:-4], "little") + 8
    return ArchiveFile(key, int(times[0]), int(times[-1]), len(events), len(content), footer), content


@dataclass(frozen=True)
class FileReader:
    file: ArchiveFile
    # As `Blobs.part`.
    part: Callable[[str, int, int], Awaitable[bytes | None]]

    async def holds_any(self, actors: Ints) -> bool:
        return _holds_any(await self._footer(), actors)

    async def events(self, selection: Selection) -> AsyncIterator[pa.Table]:
        """In order, a row group at a time. No table is empty."""
        footer = await self._footer()
        if selection.actors is not None and not _holds_any(footer, selection.actors):
            return
        for group in range(footer.num_row_groups):
            times = footer.row_group(group).column(COLUMNS.index("time")).statistics
            if times.max_raw >= selection.since and times.min_raw < selection.until:
                stored = await self._read(footer, group, selection.columns_read)
                if events := await asyncio.to_thread(_selected, stored, selection):
                    yield events

    async def keys(self, lowest: bytes) -> AsyncIterator[list[bytes]]:
        """At least the keys from `lowest` up."""
        footer = await self._footer()
        for group in range(footer.num_row_groups):
            keys = footer.row_group(group).column(COLUMNS.index("key")).statistics
            if keys.has_min_max and keys.max >= lowest:
                yield (await self._read(footer, group, ["key"]))["key"].drop_null().to_pylist()

    async def _footer(self) -> pq.FileMetaData:
        content = await self._bytes(self.file.size - self.file.footer, self.file.size)
        return self._decoded(lambda: pq.read_metadata(pa.BufferReader(content)))

    async def _read(self, footer: pq.FileMetaData, group: int, columns: Sequence[str]) -> pa.Table:
        chunks = [footer.row_group(group).column(COLUMNS.index(name)) for name in columns]
        starts = [chunk.dictionary_page_offset or chunk.data_page_offset for chunk in chunks]
        end = max(start + chunk.total_compressed_size for start, chunk in zip(starts, chunks, strict=True))
        piece = _Piece(await self._bytes(min(starts), end), min(starts), self.file.size)

        def read() -> pa.Table:
            file = pq.ParquetFile(piece, metadata=footer, pre_buffer=False, page_checksum_verification=True)
            return file.read_row_group(group, columns, use_threads=False)

        return await asyncio.to_thread(self._decoded, read)

    async def _bytes(self, start: int, end: int) -> bytes:
        if (content := await self.part(self.file.key, start, end - start)) is None:
            raise FileGone(self.file.key)
        return content

    def _decoded(self, decode: Callable[[], Any]) -> Any:
        try:
            return decode()
        except (pa.ArrowException, OSError) as error:
            raise Unavailable(f"{self.file.key} is damaged ({error}): put back a copy, or restore a backup") from error


class _Piece(io.BytesIO):
    """Some bytes from the middle of a file, at their own positions."""

    def __init__(self, content: bytes, start: int, file_size: int) -> None:
        super().__init__(content)
        self._start, self._file_size = start, file_size

    def seek(self, position: int, whence: int = io.SEEK_SET) -> int:
        position += {io.SEEK_SET: 0, io.SEEK_CUR: self.tell(), io.SEEK_END: self._file_size}[whence]
        super().seek(max(position - self._start, 0))
        return position

    def tell(self) -> int:
        return super().tell() + self._start


def _holds_any(footer: pq.FileMetaData, actors: Ints) -> bool:
    gaps = np.frombuffer(zlib.decompress(base64.b64decode(footer.metadata[_ACTORS])), "<i8")
    return bool(np.isin(actors, np.cumsum(gaps)).any())


def _selected(stored: pa.Table, selection: Selection) -> pa.Table:
    events = _with(stored, time=stored["time"].cast(pa.int64()))
    if "root" in events.column_names:
        events = _with(events, root=pc.coalesce(events["root"], events["post"]))
    return in_order(selection.of(events))


def _with(table: pa.Table, **columns: pa.ChunkedArray) -> pa.Table:
    return pa.table({name: columns.get(name, table[name]) for name in table.column_names})

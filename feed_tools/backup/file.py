"""The backup file: a line that names the format, then checksummed frames, of which the last marks the end."""

import os
import struct
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from hashlib import blake2b
from pathlib import Path
from typing import IO, Any

from msgspec import DecodeError, Raw, Struct, msgpack

from feed_storage.blobs.contract import CHUNK_BYTES
from feed_storage.errors import Conflict, Invalid, NotAllowed, Unavailable
from feed_storage.store.tables import TABLES
from feed_tools.backup import upgrading
from feed_tools.backup.draft import drafting
from feed_tools.backup.records import BLOBS, HISTORY, RECORDS, Batches, BlobChunk, count_of

FORMAT_VERSION = 2

_MAGIC = b"homefeed backup "
_FIELDS, _END = "fields", "end"
# The content's length, and a checksum over the checksum before and the content, so frames can't be lost or swapped.
_HEAD = struct.Struct(">Q16s")


class Writer:
    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._checksum = file, b""
        self.counts: Counter[str] = Counter(dict.fromkeys([*TABLES, BLOBS], 0))

    def add(self, table: str, records: Sequence[Any]) -> None:
        if records:
            self.frame(table, records)
            self.counts[table] += count_of(table, list(records))

    def frame(self, name: str, value: object) -> None:
        # Pictures, videos and Parquet are compressed already.
        content = zlib.compress(msgpack.encode((name, value)), 0 if name in (BLOBS, HISTORY) else 1)
        self._checksum = blake2b(content, key=self._checksum, digest_size=16).digest()
        self._file.write(_HEAD.pack(len(content), self._checksum) + content)


@contextmanager
def writing(path: Path) -> Iterator[Writer]:
    """The file appears only once it is whole, and only its owner can read it."""
    try:
        if path.exists():
            raise FileExistsError
        with drafting(path) as file:
            file.write(_MAGIC + b"%d\n" % FORMAT_VERSION)
            writer = Writer(file)
            writer.frame(_FIELDS, {table: record.__struct_fields__ for table, record in RECORDS.items()})
            yield writer
            writer.frame(_END, None)
    except FileExistsError:
        raise Conflict(f"{path} exists already: name a new file") from None
    except OSError as error:
        raise Unavailable(f"can't write {path}: {error.strerror}") from error


def read(path: Path) -> Batches:
    """In today's format, whichever the file has. Only reading to the end shows that the backup is whole."""
    try:
        with path.open("rb") as file:
            version = _read_format(path, file.readline(64))
            batches = _batches(path, file, RECORDS | upgrading.OLDER_RECORDS.get(version, {}), version)
            for older in range(version, FORMAT_VERSION):
                batches = upgrading.STEPS[older](batches)
            yield from batches
    except OSError as error:
        raise Invalid(f"can't read {path}: {error.strerror}") from error
    except (ValueError, KeyError, zlib.error, DecodeError) as error:
        raise Invalid(f"{path} is damaged ({error}): use another backup") from error


def _read_format(path: Path, line: bytes) -> int:
    digits = line.removeprefix(_MAGIC).removesuffix(b"\n")
    if not line.startswith(_MAGIC) or not digits.isdigit() or not (version := int(digits)):
        raise Invalid(f"{path} is not a homefeed backup")
    if version > FORMAT_VERSION:
        raise NotAllowed(
            f"{path} has format {version}, and this homefeed reads up to format {FORMAT_VERSION}: upgrade homefeed"
        )
    return version


def _batches(path: Path, file: IO[bytes], records: Mapping[str, type[Struct]], version: int) -> Batches:
    for pieces in _frames(file):
        first = next(pieces)
        if version == 1 and upgrading.begins_large_blob(first):
            yield from upgrading.chunks_of_large_blob(first, pieces)
            continue
        name, value = msgpack.decode(b"".join([first, *pieces]), type=tuple[str, Raw])
        if name == _END:
            if file.read(1):
                raise ValueError("more follows its end")
            return
        if name == _FIELDS:
            _check_fields(path, msgpack.decode(value, type=dict[str, tuple[str, ...]]), records)
        else:
            # A frame holds one chunk of a blob, or any number of other records.
            kind: Any = tuple[BlobChunk] if name == BLOBS else list[records[name]]  # type: ignore[valid-type]
            yield name, list(msgpack.decode(value, type=kind))
    raise ValueError("it is cut short")


def _check_fields(path: Path, tables: dict[str, tuple[str, ...]], records: Mapping[str, type[Struct]]) -> None:
    for table, fields in tables.items():
        if table not in records or records[table].__struct_fields__[: len(fields)] != fields:
            raise NotAllowed(f"{path} holds more of {table} than this homefeed knows: upgrade homefeed")


def _frames(file: IO[bytes]) -> Iterator[Iterator[bytes]]:
    """Each frame's content, in pieces that must all be taken before the next frame is."""
    size, checksum = os.fstat(file.fileno()).st_size, b""
    while len(head := file.read(_HEAD.size)) == _HEAD.size:
        length, expected = _HEAD.unpack(head)
        if not 0 < length <= size - (start := file.tell()):
            return
        found = blake2b(key=checksum, digest_size=16)
        for piece in _pieces(file, length):
            found.update(piece)
        if (checksum := found.digest()) != expected:
            raise ValueError(f"the checksum fails at byte {start:,}")
        file.seek(start)
        yield _decompressed(_pieces(file, length))


def _pieces(file: IO[bytes], length: int) -> Iterator[bytes]:
    for done in range(0, length, CHUNK_BYTES):
        yield file.read(min(length - done, CHUNK_BYTES))


def _decompressed(pieces: Iterator[bytes]) -> Iterator[bytes]:
    stream = zlib.decompressobj()
    for piece in pieces:
        yield stream.decompress(piece, CHUNK_BYTES)
        while stream.unconsumed_tail:
            yield stream.decompress(stream.unconsumed_tail, CHUNK_BYTES)
    yield stream.flush()

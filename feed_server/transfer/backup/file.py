"""The backup file: a line that names the format, then checksummed frames, of which the last marks the end."""

import os
import struct
import tempfile
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from hashlib import blake2b
from pathlib import Path
from typing import IO, Any

import msgspec

from feed_storage.errors import Conflict, Invalid, NotAllowed, Unavailable
from feed_storage.truth.archive import TABLES, Record

FORMAT_VERSION = 1
# A new kind of blob is backed up once its prefix is here.
BLOB_PREFIXES = ("models/", "log/", "media/", "uploads/")
BLOBS = "blobs"

_MAGIC = b"homefeed backup "
_FIELDS, _END = "fields", "end"
# The content's length, and a checksum over the checksum before and the content, so frames can't be lost or swapped.
_HEAD = struct.Struct(">Q16s")


class Blob(Record, frozen=True):
    key: str
    content: bytes

    def __post_init__(self) -> None:
        if not self.key.startswith(BLOB_PREFIXES) or {"", ".."} & set(self.key.split("/")) or "\0" in self.key:
            raise ValueError("a blob lies outside the places that this homefeed keeps them in")


_RECORDS = TABLES | {BLOBS: Blob}
_OUR_FIELDS = {table: record.__struct_fields__ for table, record in _RECORDS.items()}


def _chain(checksum: bytes, content: bytes) -> bytes:
    return blake2b(content, key=checksum, digest_size=16).digest()


class Writer:
    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._checksum = file, b""
        self.counts: Counter[str] = Counter(dict.fromkeys(_RECORDS, 0))

    def add(self, table: str, records: Sequence[Any]) -> None:
        if records:
            self.frame(table, records)
            self.counts[table] += len(records)

    def frame(self, name: str, value: object) -> None:
        content = zlib.compress(msgspec.msgpack.encode((name, value)), 1)
        self._checksum = _chain(self._checksum, content)
        self._file.write(_HEAD.pack(len(content), self._checksum) + content)


@contextmanager
def writing(path: Path) -> Iterator[Writer]:
    """The file appears only once it is whole, and only its owner can read it."""
    if path.exists():
        raise Conflict(f"{path} exists already: name a new file")
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=f".{path.name}.") as folder:
            draft = Path(folder, "draft")
            draft.touch(0o600)
            with draft.open("wb") as file:
                file.write(_MAGIC + b"%d\n" % FORMAT_VERSION)
                writer = Writer(file)
                writer.frame(_FIELDS, _OUR_FIELDS)
                yield writer
                writer.frame(_END, None)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        raise Unavailable(f"can't write {path}: {error.strerror}") from error


def read(path: Path) -> Iterator[tuple[str, list[Any]]]:
    """Each frame's table and records. Only reading to the end shows that the backup is whole."""
    try:
        with path.open("rb") as file:
            _check_format(path, file.readline(64))
            for name, value in _frames(file):
                if name == _FIELDS:
                    _check_fields(path, msgspec.msgpack.decode(value, type=dict[str, tuple[str, ...]]))
                else:
                    yield name, msgspec.msgpack.decode(value, type=list[_RECORDS[name]])  # type: ignore[valid-type]
    except OSError as error:
        raise Invalid(f"can't read {path}: {error.strerror}") from error
    except (ValueError, KeyError, zlib.error, msgspec.DecodeError) as error:
        raise Invalid(f"{path} is damaged ({error}): use another backup") from error


def _check_format(path: Path, line: bytes) -> None:
    version = line.removeprefix(_MAGIC).strip()
    if not line.startswith(_MAGIC) or not version.isdigit():
        raise Invalid(f"{path} is not a homefeed backup")
    if int(version) != FORMAT_VERSION:
        raise NotAllowed(
            f"{path} has format {int(version)}, and this homefeed reads {FORMAT_VERSION}: upgrade homefeed"
        )


def _check_fields(path: Path, tables: dict[str, tuple[str, ...]]) -> None:
    for table, fields in tables.items():
        if _OUR_FIELDS.get(table, ())[: len(fields)] != fields:
            raise NotAllowed(f"{path} holds more of {table} than this homefeed knows: upgrade homefeed")


def _frames(file: IO[bytes]) -> Iterator[tuple[str, msgspec.Raw]]:
    size, checksum = os.fstat(file.fileno()).st_size, b""
    while len(head := file.read(_HEAD.size)) == _HEAD.size:
        length, expected = _HEAD.unpack(head)
        if length > size - (start := file.tell()):
            break
        content = file.read(length)
        if (checksum := _chain(checksum, content)) != expected:
            raise ValueError(f"the checksum fails at byte {start:,}")
        name, value = msgspec.msgpack.decode(zlib.decompress(content), type=tuple[str, msgspec.Raw])
        if name == _END:
            if file.read(1):
                raise ValueError("more follows its end")
            return
        yield name, value
    raise ValueError("it is cut short")

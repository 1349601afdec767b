"""What every format gives, and the file that it reads from."""

import gzip
import io
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO, Protocol, TextIO, cast

from feed_storage.errors import Invalid

# Characters. MongoDB's largest document has as many bytes.
LONGEST_ROW = 16 * 1024 * 1024

# The line number, and either a value for each column of the header or the parse error.
Row = tuple[int, list[Any] | Invalid]


class Table(Protocol):
    header: Sequence[str]
    # What rows are counted in: "line", or "row" where the format has no lines.
    unit: str
    # Whether values can be other things than text.
    is_typed: bool
    # Whether a missing value is told apart from a text such as "NULL" before it gets to `rows`.
    marks_nulls: bool
    separator: str

    def rows(self, wanted: Sequence[int]) -> Iterator[Row]:
        """Starts from the top each time. Columns whose index is not in `wanted` may be left empty."""


class Source:
    """An open file that can be read from its start again, even in the middle of another reading."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    @contextmanager
    def content(self) -> Iterator[BinaryIO]:
        with io.BufferedReader(_OwnPosition(self._descriptor), 65_536) as file:
            yield cast(BinaryIO, gzip.GzipFile(fileobj=file)) if file.peek(2).startswith(b"\x1f\x8b") else file

    @contextmanager
    def text(self) -> Iterator[TextIO]:
        # Bytes that aren't UTF-8 get through, to be named with their line if they are in a cell that we use.
        with self.content() as content, io.TextIOWrapper(content, "utf-8-sig", "surrogateescape", newline="") as text:
            yield text

    def lines(self) -> Iterator[str]:
        with self.text() as text:
            while line := text.readline(LONGEST_ROW):
                if len(line) == LONGEST_ROW:
                    raise Invalid(f"has a line that is over the limit of {LONGEST_ROW:,} characters")
                yield line


@contextmanager
def open_source(path: Path) -> Iterator[Source]:
    with ExitStack() as stack:
        file = stack.enter_context(path.open("rb"))
        if file.seekable():
            yield Source(file.fileno())
        else:
            # A pipe can be read only once. Its copy has no name, so not even a killed import leaves it behind.
            copy = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(file, copy)
            copy.flush()
            yield Source(copy.fileno())


@lru_cache(4096)
def column_name(heading: str) -> str:
    """`Post ID` and `postId` both mean `post_id`."""
    return "_".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading))).lower()


def column_key(heading: str) -> str:
    """Tells columns apart as `column_name` does, and also MongoDB's `_id` from an `id` beside it."""
    return "_" * heading.lstrip().startswith("_") + column_name(heading)


def printable(heading: str) -> str:
    """For a message. A heading may hold bytes that aren't UTF-8."""
    return heading.strip().encode(errors="replace").decode()


class _OwnPosition(io.RawIOBase):
    """Reads a file without moving the position that its other readers share."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor, self._position = descriptor, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = os.pread(self._descriptor, len(buffer), self._position)
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: os.fstat(self._descriptor).st_size}
        self._position = origins[whence] + offset
        return self._position

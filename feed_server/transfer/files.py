"""Import files as people save them, read as rows of text that know their line."""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from itertools import chain, islice
from pathlib import Path

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from feed_server.limits import REQUEST_BYTES
from feed_storage.errors import Invalid

# The line, and either the cells by column or why they can't be told.
Row = tuple[int, dict[str, str] | Invalid]

_SEPARATORS = ",\t;|"
_LINES_ABOVE_HEADER = 20
_PARQUET_BATCH = 5000
_EXACT_FLOATS = 2**53
_IGNORED_COLUMNS_NAMED = 50


@dataclass
class ImportFile:
    path: Path
    required: Sequence[str]
    optional: Sequence[str]
    # Parquet has no lines.
    unit: str = "line"
    ignored_columns: list[str] = field(default_factory=list)

    def rows(self) -> Iterator[Row]:
        """The content tells the format, whatever the file's name."""
        try:
            with self.path.open("rb") as file:
                content = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
                start = content.peek(64)
                if start.startswith(b"PAR1"):
                    yield from self._parquet(content)
                elif b"\0" in start[:64]:
                    raise Invalid(f"{self.path}: is not UTF-8 text or Parquet; save it as CSV in UTF-8")
                else:
                    # Bytes that aren't UTF-8 get through, to be named with their line if they are in a cell we use.
                    with io.TextIOWrapper(content, "utf-8-sig", "surrogateescape", newline="") as text:
                        yield from self._text(text)
        except (OSError, EOFError, zlib.error, pa.ArrowException) as error:
            raise Invalid(f"{self.path}: can't be read: {getattr(error, 'strerror', None) or error}") from error

    def _text(self, text: Iterator[str]) -> Iterator[Row]:
        top = list(islice(text, _LINES_ABOVE_HEADER + 1))
        start = "".join(top).lstrip()
        if re.match(r"\[\s*\{", start):
            raise Invalid(f"{self.path}: is one JSON array; write one object on each line, as `jq -c '.[]'` does")
        if start.startswith("{"):
            return self._json_lines(chain(top, text))
        return self._delimited(top, text)

    def _delimited(self, top: list[str], rest: Iterator[str]) -> Iterator[Row]:
        csv.field_size_limit(REQUEST_BYTES)
        above, separator, header = self._find_header(top)
        places = self._places(header)
        self._require(header)
        # Hand-typed rows may leave out their last cells, but a row that was cut short must not turn public.
        needed = 1 + max(place for name, place in places.items() if name in (*self.required, "audience"))
        spaced = f"{separator} " in top[above]
        reader = csv.reader(chain(top[above + 1 :], rest), delimiter=separator, skipinitialspace=spaced, strict=True)
        while True:
            line = above + 2 + reader.line_num
            try:
                cells = next(reader)
            except StopIteration:
                return
            except csv.Error:
                last = above + 1 + reader.line_num
                yield line, Invalid(f'a quoted cell is left open or holds a bare ", up to line {last}; write it as ""')
                continue
            if not any(map(str.strip, cells)) or cells == header:
                continue
            if len(cells) < needed or any(map(str.strip, cells[len(header) :])):
                yield line, Invalid(f"has {len(cells)} cells, and the header has {len(header)}")
            else:
                yield line, {name: cells[place] for name, place in places.items() if place < len(cells)}

    def _find_header(self, top: list[str]) -> tuple[int, str, list[str]]:
        """The line and separator that give the most of the required columns."""
        readings = [
            (above, separator, next(csv.reader([line[:65_536]], delimiter=separator, skipinitialspace=True)))
            for above, line in enumerate(top)
            for separator in _SEPARATORS
        ]
        return max(
            readings,
            key=lambda reading: (len({*map(_column, reading[2])} & {*self.required}), len(reading[2])),
            default=(0, ",", []),
        )

    def _json_lines(self, lines: Iterator[str]) -> Iterator[Row]:
        keys: list[str] = []
        places: dict[str, int] = {}
        for line, text in enumerate(lines, 1):
            if text.isspace():
                continue
            try:
                record = msgspec.json.decode(text, type=dict[str, object])
            except (ValueError, RecursionError, msgspec.DecodeError) as error:
                yield line, Invalid(f"is not one JSON object in UTF-8 ({error})")
                continue
            if keys != list(record):
                keys = list(record)
                places = self._places(keys)
            yield line, {name: _as_text(record[keys[place]]) for name, place in places.items()}

    def _parquet(self, content: io.BufferedIOBase) -> Iterator[Row]:
        self.unit = "row"
        file = pq.ParquetFile(content)
        header = file.schema_arrow.names
        columns = {name: header[place] for name, place in self._places(header).items()}
        self._require(header)
        batches = file.iter_batches(_PARQUET_BATCH, columns=list(columns.values()), use_threads=False)
        records = chain.from_iterable(batch.to_pylist(maps_as_pydicts="lossy") for batch in batches)
        for row, record in enumerate(records, 1):
            yield row, {name: _as_text(record[column]) for name, column in columns.items()}

    def _places(self, header: Sequence[str]) -> dict[str, int]:
        places: dict[str, int] = {}
        for place, name in enumerate(map(_column, header)):
            if name in places:
                raise Invalid(f"{self.path}: has two columns named {name}")
            if name in self.required or name in self.optional:
                places[name] = place
            elif name and name not in self.ignored_columns and len(self.ignored_columns) < _IGNORED_COLUMNS_NAMED:
                self.ignored_columns.append(name)
        return places

    def _require(self, header: Sequence[str]) -> None:
        if missing := [name for name in self.required if name not in map(_column, header)]:
            needed = ", ".join(self.required)
            raise Invalid(f"{self.path}: has no column {' or '.join(missing)}; its header must name {needed}")


def _column(heading: str) -> str:
    """`Post ID` and `postId` both mean `post_id`."""
    return "_".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading))).lower()


def _as_text(value: object) -> str:
    match value:
        case None:
            return ""
        case str():
            return value
        case bytes():
            return value.decode(errors="surrogateescape")
        # Data frames keep whole numbers as floats, and empty cells as NaN, in any column that has gaps.
        case float() if value != value:
            return ""
        case float() if value.is_integer() and abs(value) < _EXACT_FLOATS:
            return str(int(value))
        case date():
            return value.isoformat()
        case dict() | list() | bool():
            return msgspec.json.encode(value, enc_hook=str).decode()
        case _:
            return str(value)

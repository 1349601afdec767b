"""JSON files: an object on each line, or one array of objects, in plain JSON or MongoDB's extended JSON."""

import base64
import json
import re
import uuid
from collections.abc import Iterator, Sequence
from typing import Any, TextIO

import msgspec

from feed_storage.errors import Invalid
from feed_tools.importing.formats.table import LONGEST_ROW, Row, Source, column_key

MOST_KEYS = 2000

_CHUNK = 65_536
_BETWEEN_OBJECTS = re.compile(r"[\s,]*")
_UUID_SUBTYPE = "04"
_Documents = Iterator[tuple[int, dict[str, Any] | Invalid]]


class JsonTable:
    """Its header has every key of the file, so a key that first appears late is known from the first row on."""

    is_typed, marks_nulls, separator = True, True, ""

    def __init__(self, source: Source, has_one_on_each_line: bool) -> None:
        self._source = source
        self.unit = "line" if has_one_on_each_line else "row"
        self.header: Sequence[str] = []
        self._indexes: dict[str, int] = {}
        self._find_keys()

    def rows(self, wanted: Sequence[int]) -> Iterator[Row]:
        header = list(self.header)
        for line, document in self._documents():
            if isinstance(document, Invalid):
                yield line, document
            elif len(self._indexes) == len(header):
                yield line, [*map(document.get, header)]
            else:
                yield line, self._in_header_order(document)

    def _in_header_order(self, document: dict[str, Any]) -> list[Any] | Invalid:
        """For a file that spells a key in several ways, such as `postId` and `post_id`."""
        values = {self._indexes[key]: value for key, value in document.items()}
        if any(values[self._indexes[key]] != value for key, value in document.items()):
            return Invalid("has one key in two spellings, with different values")
        return [values.get(index) for index in range(len(self.header))]

    def _find_keys(self) -> None:
        header: list[str] = []
        columns: dict[str, int] = {}
        for _, document in self._documents():
            if isinstance(document, Invalid) or document.keys() <= self._indexes.keys():
                continue
            for key in document:
                self._indexes[key] = columns.setdefault(column_key(key) or key, len(header))
                if len(columns) > len(header):
                    header.append(key)
            if len(self._indexes) > MOST_KEYS:
                raise Invalid(f"has more than {MOST_KEYS:,} different keys; each row should be an object of its own")
        self.header = header

    def _documents(self) -> _Documents:
        if self.unit == "line":
            yield from _on_lines(self._source.lines())
        else:
            with self._source.text() as text:
                yield from _in_sequence(text)


def _on_lines(lines: Iterator[str]) -> _Documents:
    decode = msgspec.json.Decoder(dict[str, Any]).decode
    for number, line in enumerate(lines, 1):
        if line.isspace():
            continue
        try:
            # The slower decoder can unwrap extended JSON, and takes the NaN that Python writes.
            is_plain = '"$' not in line and "NaN" not in line
            document = decode(line) if is_plain else _EXTENDED.decode(line)
        except (ValueError, RecursionError, msgspec.DecodeError) as error:
            yield number, Invalid(f"is not one JSON object in UTF-8 ({error})")
        else:
            yield number, document if isinstance(document, dict) else Invalid("is not one JSON object")


def _in_sequence(text: TextIO) -> _Documents:
    """The objects of an array, or indented ones that follow each other. Only one at a time is held in memory."""
    buffer, start, number = text.read(_CHUNK).lstrip(), 0, 1
    if is_array := buffer.startswith("["):
        start = 1
    while True:
        start = gap.end() if (gap := _BETWEEN_OBJECTS.match(buffer, start)) else start
        if is_array and buffer.startswith("]", start):
            if (buffer[start + 1 :] + text.read(_CHUNK)).strip():
                raise Invalid("goes on after the end of its JSON array")
            return
        try:
            document, start = _EXTENDED.raw_decode(buffer, start)
        except (ValueError, RecursionError) as error:
            # The object may only be incomplete. Doubling the buffer keeps the retries of a large one few.
            buffer, start = buffer[start:], 0
            if len(buffer) < LONGEST_ROW and (more := text.read(max(_CHUNK, len(buffer)))):
                buffer += more
                continue
            if not buffer and not is_array:
                return
            cause = getattr(error, "msg", error)
            raise Invalid(f"is cut short, or is not JSON, at row {number} ({cause})") from None
        yield number, document if isinstance(document, dict) else Invalid("is not a JSON object")
        number += 1


def _unwrapped(value: dict[str, Any]) -> Any:
    """The plain value of one of MongoDB's wrappers, such as `{"$oid": "…"}`. Any other object stays as it is."""
    if not next(iter(value), "").startswith("$"):
        return value
    match value:
        case {"$oid": plain} | {"$uuid": plain} | {"$date": plain} | {"$ref": _, "$id": plain}:
            return plain
        case {"$numberInt": str(digits)} | {"$numberLong": str(digits)}:
            return int(digits)
        case {"$numberDouble": str(digits)}:
            return float(digits)
        case {"$numberDecimal": str(digits)}:
            return int(digits) if digits.isdecimal() else float(digits)
        case {"$binary": {"base64": str(data), "subType": subtype}} | {"$binary": str(data), "$type": subtype}:
            return str(uuid.UUID(bytes=base64.b64decode(data))) if subtype == _UUID_SUBTYPE else value
        case {"$timestamp": {"t": seconds}}:
            return seconds
        case {"$undefined": True}:
            return None
    return value


_EXTENDED = json.JSONDecoder(object_hook=_unwrapped)

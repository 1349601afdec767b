"""Splits lines of text into cells, in each of the ways that programs quote or escape them."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from feed_server.limits import REQUEST_BYTES
from feed_storage.errors import Invalid
from feed_tools.importing.formats.table import LONGEST_ROW
from feed_tools.importing.options import Dialect

# One row's cells or its parse error, and the lines that it spans.
Record = tuple[list[str] | Invalid, list[str]]

# While a row is split, each escaped character stands in as a surrogate from U+D800 on, which no decoded text holds.
_STAND_INS = 0xD800
_NULL, _NO_ESCAPE = chr(_STAND_INS + 0x80), chr(_STAND_INS + 0x81)
_RESTORED = {_STAND_INS + code: code for code in range(0x80)}
_ESCAPE = re.compile(r"\\(\r\n|.|$)", re.DOTALL)
_LETTERS = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v", "0": "\0", "Z": "\x1a"}


@dataclass(frozen=True)
class Punctuation:
    separator: str
    line_end: str
    # Whether a space follows each separator, as in a file that was typed by hand.
    is_spaced: bool = False


def split(lines: Iterable[str], dialect: Dialect, punctuation: Punctuation) -> Iterator[Record]:
    written: list[str] = []

    def noted() -> Iterator[str]:
        for line in lines:
            written.append(line)
            yield line

    is_escaped = dialect in (Dialect.COPY, Dialect.MYSQL_CSV)
    texts = _with_stand_ins(noted(), dialect, punctuation) if is_escaped else noted()
    rows = _quoted(texts, punctuation) if dialect in (Dialect.CSV, Dialect.MYSQL_CSV) else _bare(texts, punctuation)
    for cells in rows:
        if is_escaped and isinstance(cells, list) and "\\" in "".join(written):
            cells = _restored(cells)
        yield cells, written
        written = []


def _quoted(lines: Iterator[str], punctuation: Punctuation) -> Iterator[list[str] | Invalid]:
    csv.field_size_limit(REQUEST_BYTES)
    reader = csv.reader(lines, delimiter=punctuation.separator, skipinitialspace=punctuation.is_spaced, strict=True)
    while True:
        try:
            yield from reader
            return
        except csv.Error:
            yield Invalid('a quoted cell is left open or holds a bare "; write it as ""')


def _bare(lines: Iterator[str], punctuation: Punctuation) -> Iterator[list[str] | Invalid]:
    for line in lines:
        text = line.removesuffix("\n")
        yield (text if punctuation.line_end == "\n" else text.removesuffix("\r")).split(punctuation.separator)


def _with_stand_ins(lines: Iterator[str], dialect: Dialect, punctuation: Punctuation) -> Iterator[str]:
    """Also joins a line to the next where MySQL escaped its end, or left a line break of another sort as it was."""
    themselves = ["\\", "\n", "\r", "\r\n", "\t", punctuation.separator, *("\"'" * (dialect is Dialect.MYSQL_CSV))]
    meanings = _LETTERS | {each: each for each in themselves}
    stand_ins = {key: "".join(chr(_STAND_INS + ord(each)) for each in meaning) for key, meaning in meanings.items()}
    stand_ins["N"] = _NULL
    # Inside quotes, the csv module joins lines by itself.
    ends = punctuation.line_end if dialect is Dialect.COPY else ("\r", "\n")
    parts: list[str] = []
    size = 0
    for line in lines:
        text = _ESCAPE.sub(lambda escape: stand_ins.get(escape[1], _NO_ESCAPE), line) if "\\" in line else line
        parts.append(text)
        if text.endswith(ends):
            yield "".join(parts)
            parts, size = [], 0
        elif (size := size + len(text)) > LONGEST_ROW:
            raise Invalid(f"has a row that is over the limit of {LONGEST_ROW:,} characters")
    if parts:
        yield "".join(parts)


def _restored(cells: list[str]) -> list[str] | Invalid:
    cells = ["" if cell == _NULL else cell if cell.isascii() else cell.translate(_RESTORED) for cell in cells]
    if any(_NULL in cell or _NO_ESCAPE in cell for cell in cells):
        return Invalid("has a backslash that begins no escape; if the file has no escapes, pass --format csv or plain")
    return cells

"""Text files with a row on each line: CSV and TSV, what COPY and MySQL write, and the blocks of pg_dump."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from feed_storage.errors import Invalid
from feed_tools.importing.formats.choosing import Shape, choose_dialect
from feed_tools.importing.formats.dialects import Punctuation, split
from feed_tools.importing.formats.table import Row, Source
from feed_tools.importing.options import Dialect, FileOptions

# Given a header, returns the index of each required column that it has.
FindRequired = Callable[[Sequence[str]], dict[str, int]]

LINES_ABOVE_HEADER = 20
DUMP_START = re.compile(r"(\s|--.*\n)*(-- PostgreSQL database (cluster )?dump|SET \w+ = |COPY .* FROM stdin;)", re.I)

_SEPARATORS = ",\t;|"
_LONGEST_HEADER = 65_536
_COPY = re.compile(r"COPY (.+?) (?:\((.*)\) )?FROM stdin;\s*", re.IGNORECASE)
_END_MARK = "\\."
_BARE_NULLS = frozenset({"NULL", "NA", "NaN", r"\N"})


class DelimitedTable:
    unit, is_typed = "line", False

    def __init__(self, source: Source, lines: slice, shape: Shape, dialect: Dialect | None, is_quoted: bool) -> None:
        self._source, self._lines, self._shape = source, lines, shape
        self.header, self.separator = shape.header, shape.punctuation.separator
        # Whoever quotes a header quotes every text, so a NULL or NA without quotes is a missing value.
        self.marks_nulls = is_quoted
        self._is_dialect_given = dialect is not None
        self._dialect = dialect or choose_dialect(source, self._body, shape, is_quoted)

    def rows(self, wanted: Sequence[int]) -> Iterator[Row]:
        header, width, following = list(self.header), len(self.header), self._lines.start + 1
        has_short_rows = False
        for cells, written in split(self._body(), self._dialect, self._shape.punctuation):
            line, following = following, following + len(written)
            if written[0][0] == "\\" and written[0].rstrip() == _END_MARK:
                continue
            if isinstance(cells, Invalid):
                yield line, Invalid(f"{cells} (the row runs to line {following - 1})") if written[1:] else cells
            elif cells == header or not "".join(cells).strip():
                continue
            elif len(written) > 1 and not self._is_dialect_given and self._shape.holds_rows(written, self._dialect):
                cause = f"a quoted cell runs on to line {following - 1}, over lines that look like rows of their own"
                advice = f"pass --format {self._dialect} if it is one text, or --format plain if they are rows"
                yield line, Invalid(f"{cause}; {advice}")
            elif len(cells) != width and not self._may_differ(cells, written, has_short_rows):
                yield line, Invalid(f"has {len(cells)} cells, and the header has {width}")
            else:
                has_short_rows |= len(cells) < width
                if self.marks_nulls and not _BARE_NULLS.isdisjoint(cells):
                    cells = _without_bare_nulls(cells, "".join(written), self.separator)
                yield line, cells

    def _may_differ(self, cells: list[str], written: list[str], has_short_rows: bool) -> bool:
        """People leave out a row's last cells, but a database doesn't, and a file may have been cut off."""
        if len(cells) > len(self.header):
            return not any(map(str.strip, cells[len(self.header) :]))
        return self._dialect is Dialect.CSV and (has_short_rows or written[-1].endswith(("\n", "\r")))

    def _body(self) -> Iterator[str]:
        return islice(self._source.lines(), self._lines.start, self._lines.stop)


def open_delimited(source: Source, options: FileOptions, find_required: FindRequired) -> DelimitedTable:
    top = [line[:_LONGEST_HEADER] for line in islice(source.lines(), LINES_ABOVE_HEADER + 1)] or [""]
    if options.header:
        header, first_row = list(options.header), 0
        separator = max(_SEPARATORS, key=lambda each: (_rows_of_width(top, each, len(header)), each == "\t"))
        punctuation, is_quoted = Punctuation(separator, _line_end(top)), False
    else:
        readings = [(above, each, _cells(line, each)) for above, line in enumerate(top) for each in _SEPARATORS]
        # Of lines with as many required columns the first wins, because a later one may be part of a text.
        above, separator, header = max(readings, key=lambda each: (len(find_required(each[2])), -each[0], len(each[2])))
        punctuation = Punctuation(separator, _line_end(top[above : above + 1]), f"{separator} " in top[above])
        first_row, is_quoted = above + 1, all(f'"{name}"' in top[above] for name in header)
    shape = Shape(header, find_required(header), punctuation)
    return DelimitedTable(source, slice(first_row, None), shape, options.dialect, is_quoted)


def open_dump(source: Source, options: FileOptions, find_required: FindRequired, kind: str) -> DelimitedTable:
    """Of a dump's tables, it takes the one with most of the required columns, or else the one named as the kind."""
    blocks = {table: (list(options.header) or header, lines) for table, header, lines in _blocks(source)}
    if not blocks:
        raise Invalid("is SQL with no COPY block; run pg_dump without --inserts or --schema-only")
    most = max(len(find_required(header)) for header, _ in blocks.values())
    tables = [table for table, (header, _) in blocks.items() if len(find_required(header)) == most]
    tables = [table for table in tables if table.rpartition(".")[2].strip('"').lower() == kind] or tables
    if len(tables) > 1:
        raise Invalid(f"has several tables that could be meant ({', '.join(tables[:5])}); dump one, with --table")
    header, lines = blocks[tables[0]]
    shape = Shape(
        header, find_required(header), Punctuation("\t", _line_end(list(islice(source.lines(), lines.start))))
    )
    return DelimitedTable(source, lines, shape, Dialect.COPY, is_quoted=False)


def _blocks(source: Source) -> Iterator[tuple[str, list[str], slice]]:
    lines, seen = enumerate(source.lines(), 1), set[str]()
    for start, line in lines:
        if copy := _COPY.fullmatch(line):
            end = next((number for number, row in lines if row.rstrip() == _END_MARK), None)
            if end is None:
                raise Invalid(f"is cut short: the COPY block on line {start} has no {_END_MARK} at its end")
            if copy[1] in seen:
                raise Invalid(f"has a second COPY block for {copy[1]} on line {start}; import one dump at a time")
            seen.add(copy[1])
            yield copy[1], _cells(copy[2] or "", ","), slice(start, end - 1)


def _cells(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def _rows_of_width(lines: list[str], separator: str, width: int) -> int:
    readings = (split(lines, dialect, Punctuation(separator, _line_end(lines))) for dialect in Dialect)
    return max(sum(isinstance(cells, list) and len(cells) == width for cells, _ in rows) for rows in readings)


def _line_end(lines: list[str]) -> str:
    """The usual one, since a line break inside a text can be of another sort."""
    whole = [line for line in lines if line.endswith("\n")]
    if not whole:
        return "\r" if lines[0].endswith("\r") else "\n"
    return "\r\n" if 2 * sum(line.endswith("\r\n") for line in whole) > len(whole) else "\n"


def _without_bare_nulls(cells: list[str], written: str, separator: str) -> list[str]:
    """The csv module doesn't tell which cells had quotes, so this looks at the row as it was written."""
    between = re.escape(separator)
    spelled = re.findall(rf'(?:^|{between}) *("(?:[^"]|"")*+"|[^{between}\r\n]*)', written)
    if len(spelled) != len(cells):
        return cells
    return ["" if spelling in _BARE_NULLS else cell for cell, spelling in zip(cells, spelled, strict=True)]

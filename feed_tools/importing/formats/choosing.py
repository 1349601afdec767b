"""Works out a text file's dialect by reading all of it in each one that it could be in."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from feed_storage.errors import Invalid
from feed_tools.importing.formats.dialects import Punctuation, split
from feed_tools.importing.formats.table import Source
from feed_tools.importing.options import DateOrder, Dialect
from feed_tools.importing.times import parse_time

Body = Callable[[], Iterator[str]]

_POSTGRES_TIME = re.compile(r"\d\d:\d\d:\d\d(\.\d+)?[+-]\d\d(\t|\r?$)")
_MYSQL_NULL = re.compile(r"(^|\t)NULL(\t|\r?$)")


@dataclass(frozen=True)
class Shape:
    """What every row of the file should look like."""

    header: Sequence[str]
    # The index of each required column.
    required: Mapping[str, int]
    punctuation: Punctuation

    def holds_rows(self, written: Sequence[str], dialect: Dialect) -> bool:
        """Whether what was read as one row may be several, of which one began a text with a quote."""
        if dialect is Dialect.COPY:
            # Without quotes, rows that ran together have too many cells.
            return False
        separator, time = self.punctuation.separator, self.required.get("created_at")
        first, *others = (line.rstrip("\r\n").split(separator + " " * self.punctuation.is_spaced) for line in written)
        if time is None:
            return self._has_every_cell(first) and any(map(self._has_every_cell, others))
        if any(cell.startswith('"') and not cell.endswith('"') for cell in first[:time]):
            # The text comes before the time and may hold separators, so the time is counted from the row's end.
            time -= len(self.header)
        else:
            # A line on which the quote closes before the time is the true end of a text.
            others = [cells for cells in others if '"' not in "".join(cells[:time])]
        return self._has_time(first, time) and any(self._has_time(cells, time) for cells in others)

    def _has_every_cell(self, cells: Sequence[str]) -> bool:
        """Prose such as "Runner, cook, reader" doesn't count."""
        return len(cells) == len(self.header) and not any(cell.startswith(" ") for cell in cells)

    def _has_time(self, cells: Sequence[str], index: int) -> bool:
        starts_with_id = any(at == 0 and name.endswith("_id") for name, at in self.required.items())
        is_prose = starts_with_id and " " in cells[0].strip()
        return not is_prose and -len(cells) <= index < len(cells) and _is_time(cells[index])


def _is_time(cell: str) -> bool:
    try:
        return any(map(str.isdigit, cell)) and bool(parse_time("", cell.strip(' "'), lambda: DateOrder.DMY))
    except Invalid:
        return False


@dataclass
class _Trial:
    """What came of reading the file in one dialect."""

    dialect: Dialect
    bad_lines: int = 0
    # Of those, the lines of quoted cells that seem to hold rows.
    swallowed_lines: int = 0
    digest: int = 0
    # A cell had quotes inside it, doubled as a CSV writer does. Or it had them as no CSV writer leaves them.
    has_doubled_quotes: bool = False
    has_bare_quotes: bool = False


def choose_dialect(source: Source, body: Body, shape: Shape, has_quoted_header: bool) -> Dialect:
    """The dialect with the fewest bad lines.

    If two parse the file equally well but differently, signs of the program that wrote it decide.
    """
    is_tabbed = shape.punctuation.separator == "\t"
    if is_tabbed and not has_quoted_header and _holds(source, b'\\"'):
        rivals = [Dialect.COPY, Dialect.MYSQL_CSV, Dialect.PLAIN]
    elif _holds(source, b"\\"):
        rivals = [Dialect.MYSQL_CSV, *[Dialect.COPY] * (not has_quoted_header and _has_null_mark(body, shape))]
    else:
        return Dialect.CSV
    best = as_csv = _try(Dialect.CSV, body, shape)
    is_by_csv_writer = as_csv.has_doubled_quotes and as_csv.bad_lines == as_csv.swallowed_lines
    if is_by_csv_writer and (as_csv.swallowed_lines or not _holds(source, b"\\")):
        # A cell that seems to hold rows will be reported, with the option that settles it.
        return Dialect.CSV
    escaped = None
    for dialect in rivals:
        trial = _try(dialect, body, shape, give_up_after=best.bad_lines)
        if trial.bad_lines < best.bad_lines:
            best = trial
        elif trial.bad_lines == best.bad_lines and dialect is not Dialect.PLAIN:
            escaped = escaped or trial
        if not best.bad_lines and (escaped or best is not as_csv):
            break
    if best is not as_csv or escaped is None or escaped.digest == as_csv.digest:
        return best.dialect
    seems_escaped = _has_null_mark(body, shape) or any(line.endswith(("\\\n", "\\\r\n")) for line in body())
    if escaped.dialect is Dialect.MYSQL_CSV:
        return escaped.dialect if seems_escaped and not as_csv.has_doubled_quotes else Dialect.CSV
    seems_escaped = seems_escaped or as_csv.has_bare_quotes or _has_database_habits(body)
    if seems_escaped == as_csv.has_doubled_quotes:
        raise Invalid(
            "reads differently as CSV and as a database's text format, and nothing in it tells which it is; pass"
            " --format copy if \\n is a line break and quotes are part of the text, or else --format csv"
        )
    return escaped.dialect if seems_escaped else Dialect.CSV


def _try(dialect: Dialect, body: Body, shape: Shape, give_up_after: int | None = None) -> _Trial:
    trial, keeps_quotes = _Trial(dialect), dialect in (Dialect.COPY, Dialect.PLAIN)
    for cells, written in split(body(), dialect, shape.punctuation):
        if written[0].strip() in ("", "\\."):
            continue
        if isinstance(cells, Invalid) or len(cells) != len(shape.header):
            trial.bad_lines += len(written)
        elif keeps_quotes and any(cells[index].startswith('"') for index in shape.required.values()):
            trial.bad_lines += 1
        elif len(written) > 1 and shape.holds_rows(written, dialect):
            trial.bad_lines += len(written)
            trial.swallowed_lines += len(written)
        elif dialect is Dialect.CSV and '"' in written[0]:
            for cell in cells:
                if '"' in cell:
                    is_doubled = '"' + cell.replace('"', '""') + '"' in "".join(written)
                    trial.has_doubled_quotes |= is_doubled
                    trial.has_bare_quotes |= not is_doubled
        if not isinstance(cells, Invalid):
            trial.digest = hash((trial.digest, *cells))
        if give_up_after is not None and trial.bad_lines > give_up_after:
            break
    return trial


def _holds(source: Source, characters: bytes) -> bool:
    with source.content() as content:
        return any(each in chunk for chunk in iter(partial(content.read, 1 << 18), b"") for each in characters)


def _has_null_mark(body: Body, shape: Shape) -> bool:
    separator = shape.punctuation.separator
    return any("\\N" in line and "\\N" in line.rstrip("\r\n").split(separator) for line in body())


def _has_database_habits(body: Body) -> bool:
    """A doubled backslash, a time as only PostgreSQL writes it, or the NULL of `mysql --batch` beside escapes."""
    has_null = has_escape = False
    for line in body():
        has_null, has_escape = has_null or bool(_MYSQL_NULL.search(line)), has_escape or "\\" in line
        if "\\\\" in line or line.rstrip() == "\\." or _POSTGRES_TIME.search(line) or (has_null and has_escape):
            return True
    return False

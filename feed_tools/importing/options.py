"""What the user says about the files where their content doesn't tell: `--column`, `--header` and the like."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TypeVar

from feed_storage.errors import Invalid

Choice = TypeVar("Choice", bound=StrEnum)


class Dialect(StrEnum):
    """How a text file writes a cell that holds a quote, a separator or a line break."""

    CSV = "csv"
    # Backslash escapes and no quotes, as PostgreSQL's COPY, `mysql --batch` and INTO OUTFILE write by default.
    COPY = "copy"
    # Backslash escapes inside quotes, as INTO OUTFILE writes with ENCLOSED BY.
    MYSQL_CSV = "mysql-csv"
    # Neither: every character stands for itself.
    PLAIN = "plain"


class DateOrder(StrEnum):
    DMY = "dmy"
    MDY = "mdy"
    YMD = "ymd"


class DecimalMark(StrEnum):
    POINT = "point"
    COMMA = "comma"


@dataclass(frozen=True)
class Mapped:
    """One `--column THEIRS=OURS`."""

    theirs: str
    ours: str
    as_typed: str
    # False if it may be meant for another file. It then yields to a column that already has our name.
    is_for_this_file_alone: bool = True


@dataclass(frozen=True)
class FileOptions:
    mapped: Sequence[Mapped] = ()
    ignored: Sequence[str] = ()
    header: Sequence[str] = ()
    dialect: Dialect | None = None
    date_order: DateOrder | None = None
    decimal_mark: DecimalMark | None = None


@dataclass(frozen=True)
class ReadingOptions:
    """The options' values as they were typed. One that begins with a kind of file, as `posts:`, is for that file."""

    column: Sequence[str] = ()
    ignore_column: Sequence[str] = ()
    header: Sequence[str] = ()
    format: Sequence[str] = ()
    date_order: Sequence[str] = ()
    decimal_mark: Sequence[str] = ()

    def for_file(self, kind: str = "", kinds: Collection[str] = (), is_only_file: bool = True) -> FileOptions:
        def applying(values: Iterable[str]) -> list[tuple[str, str]]:
            """Each as typed and without its prefix. Those that name this file come last, so that they win."""
            shared = [(value, value) for value in values if value.partition(":")[0] not in kinds]
            return shared + [(value, value.partition(":")[2]) for value in values if value.startswith(f"{kind}:")]

        def choice(option: str, values: Iterable[str], choices: type[Choice]) -> Choice | None:
            try:
                chosen = [choices(value.lower()) for _, value in applying(values)]
            except ValueError:
                raise Invalid(f"{option}: must be one of {', '.join(choices)}") from None
            return chosen[-1] if chosen else None

        headers = applying(self.header)
        if not is_only_file and any(typed == value for typed, value in headers):
            raise Invalid(f"--header: say which file it is for, as in --header {kind}:NAME,NAME")
        return FileOptions(
            [_mapped(typed, value, is_only_file or typed != value) for typed, value in applying(self.column)],
            [value for _, value in applying(self.ignore_column)],
            headers[-1][1].split(",") if headers else (),
            choice("--format", self.format, Dialect),
            choice("--date-order", self.date_order, DateOrder),
            choice("--decimal-mark", self.decimal_mark, DecimalMark),
        )


def _mapped(typed: str, value: str, is_for_this_file_alone: bool) -> Mapped:
    theirs, _, ours = value.rpartition("=")
    if not theirs.strip() or not ours.strip():
        raise Invalid(f"--column {typed}: write THEIRS=OURS, such as user_id=author_id")
    return Mapped(theirs.strip(), ours.strip(), typed, is_for_this_file_alone)

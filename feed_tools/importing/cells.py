"""Parses a row's cells as IDs, times, numbers and text. The rest of the file is used to resolve an ambiguous cell."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, cached_property, partial

from feed_server import limits
from feed_storage.errors import Invalid
from feed_tools.importing import ids
from feed_tools.importing.files import ImportFile
from feed_tools.importing.numbers import find_decimal_marks, parse_number
from feed_tools.importing.options import DateOrder, DecimalMark
from feed_tools.importing.states import States
from feed_tools.importing.times import NEVER, find_date_order, parse_time

# How databases, data frames and spreadsheets write a missing value.
_NULLS = frozenset({"NULL", r"\N", "NaN", "NaT", "<NA>", "#N/A"})
# They write these too, but each may as well be somebody's name.
_MAYBE_NULLS = frozenset({"null", "NA", "nan", "None"})
_ANY_NULL = _NULLS | _MAYBE_NULLS
# In a reference, these mean "none" unless something really has that ID. references.sql finds that out.
PLACEHOLDERS = ("0", "-1", "NA", "nan", "None")

_PLAIN_ID = re.compile(r"[\w-]{1,64}")
_WORD_ID = re.compile(r"[a-zA-Z][a-zA-Z0-9_-]{0,63}")
_FREE_TEXT = ("text", "display_name")


class Cells:
    """The cells of one row at a time, by our names for their columns."""

    def __init__(self, file: ImportFile) -> None:
        self._file, self.fields = file, file.layout.fields
        self._read = [*self.fields.values(), *(column.index for column in file.layout.states)]
        self._row: Sequence[str] = ()
        self._cells: dict[str, str] = {}
        # Each of these reads the file again, so it is asked once, and only if a cell is in doubt.
        self._is_numeric = cache(lambda field: all(map(ids.is_number, self._values(field))))
        self._is_rounded = cache(lambda field: ids.are_rounded(self._values(field)))
        self._decimal_marks = cache(lambda field: find_decimal_marks(self._values(field)))

    def move_to(self, row: Sequence[str] | Invalid) -> None:
        self._cells = {}
        if isinstance(row, Invalid):
            raise row
        self._row = row
        cells = self._cells
        for name, index in self.fields.items():
            cells[name] = row[index]
        try:
            "".join(cells.values()).encode()
        except UnicodeEncodeError:
            raise Invalid("is not UTF-8; save the file in that encoding") from None

    def text(self, field: str) -> str:
        """As it is written. `NULL` is a text too, unless the file's other columns show that it stands for none."""
        text = self._cells.get(field, "")
        return "" if text in _ANY_NULL and text in self._null_words else text

    def optional(self, field: str) -> str:
        value = self._cells.get(field, "").strip()
        return "" if value in _ANY_NULL else value

    def id(self, field: str) -> str:
        value = self._cells.get(field, "").strip()
        if value.isdecimal() and len(value) < ids.FLOAT_DIGITS:
            return value
        # Most other IDs are plain words, and only a word that begins with a digit can be a rounded number.
        if _WORD_ID.fullmatch(value) and value not in _ANY_NULL:
            return value
        if value in _ANY_NULL and not self._file.table.is_typed and self._is_missing_id(field, value):
            raise Invalid(f"{field}: must not be empty, and {value} stands for a missing value")
        return self._checked_id(field, value) or limits.check_id(field, "")

    def reference(self, field: str) -> str:
        """An ID that may be empty, or one of the `PLACEHOLDERS`."""
        value = self._cells.get(field, "").strip()
        return "" if not value or value in _NULLS or value == "null" else self._checked_id(field, value)

    def time(self, field: str) -> int:
        if not (text := self.optional(field)):
            raise Invalid(f"{field}: must not be empty")
        return parse_time(field, text, self._date_order)

    def optional_time(self, field: str) -> int | None:
        if field not in self._cells:
            return None
        text = self.optional(field)
        return None if text in ("", "0") or NEVER.fullmatch(text) else self._parse_time(field, text)

    def number(self, field: str, may_be_fraction: bool = False) -> float:
        """In a column that usually holds whole numbers, even 1.500 is in doubt."""
        text = self._cells.get(field, "").strip()
        if text.isascii() and text.isdigit():
            return float(text)
        return parse_number(field, text, partial(self._decimal_mark, field, may_be_fraction))

    def states(self, now: int) -> States:
        states: States = {}
        for column in self._file.layout.states:
            value = self._row[column.index].strip()
            # As an audience, `None` may mean nobody.
            is_null = value in _ANY_NULL and (value != "None" or column.meaning_of_true is not None)
            column.read("" if is_null else value, states, self._parse_time, now)
        return states

    def _values(self, field: str) -> Iterator[str]:
        return (value for value in self._file.column(self.fields[field]) if value not in _ANY_NULL)

    def _checked_id(self, field: str, value: str) -> str:
        if _PLAIN_ID.fullmatch(value):
            if value[-1] == "0" and value.isdecimal() and ids.seems_rounded(value) and self._is_rounded(field):
                raise ids.rounded(field, value)
            return value
        # `1.0` is a float only among other whole numbers. Beside `1.1` it is an ID of its own.
        if ids.is_scientific(value) or (ids.is_number(value) and self._is_numeric(field)):
            return ids.from_float(field, value)
        return limits.check_optional_id(field, ids.unwrapped(field, value))

    def _is_missing_id(self, field: str, value: str) -> bool:
        return value in _NULLS or value in self._null_words or self._is_numeric(field)

    def _parse_time(self, field: str, text: str) -> int:
        return parse_time(field, text, self._date_order)

    def _date_order(self) -> DateOrder | None:
        return self._file.options.date_order or self._order_of_all_dates

    @cached_property
    def _order_of_all_dates(self) -> DateOrder | None:
        times = [index for name, index in self.fields.items() if name.endswith("_at")]
        return find_date_order(self._file.column(*times, *(column.index for column in self._file.layout.states)))

    def _decimal_mark(self, field: str, may_be_fraction: bool) -> DecimalMark | None:
        if given := self._file.options.decimal_mark:
            return given
        marks, table = self._decimal_marks(field), self._file.table
        if len(marks) == 1:
            return next(iter(marks))
        # Semicolons separate the cells in those countries where a point separates thousands.
        is_point_usual = table.is_typed or (may_be_fraction and table.separator != ";")
        return DecimalMark.POINT if marks and is_point_usual and "," not in self._cells.get(field, "") else None

    @cached_property
    def _null_words(self) -> set[str]:
        """The null spellings that this file uses, judged from optional columns in which they can't be real values."""
        if self._file.table.marks_nulls:
            return set()
        unsure = (*self._file.schema.required, *_FREE_TEXT)
        indexes = set(self._read) - {index for name, index in self.fields.items() if name in unsure}
        return {value for value in self._file.column(*indexes) if value in _ANY_NULL}

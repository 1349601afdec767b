"""Times as files spell them. A spelling that could mean two times is refused, unless the order of dates is known."""

import re
from collections.abc import Callable, Iterable
from datetime import UTC, date, datetime, timedelta

from dateutil import parser

from feed_storage.errors import Invalid
from feed_storage.records.clock import SECOND
from feed_storage.records.ids import EPOCH
from feed_tools.importing.options import DateOrder

# What databases and languages write for "no time" in a column that can't be empty.
NEVER = re.compile(r"(0000-00-00|0001-01-01|1970-01-01)([ T]00:00:00(\.0+)? ?(Z|UTC|\+00(:?00)?)?)?|infinity", re.I)

_UNIX = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
# Eight digits are a date such as 20240131: as seconds they would be in the 1970s.
_NUMBER = re.compile(r"(?!\d{8}$)\d+([.,]\d*)?|\d(\.\d+)?[eE]\+?\d\d?")
_SHORT_DATE = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)\.?,?(.*)")
# As seconds this is the year 5138, and as milliseconds 1973.
_MOST_SECONDS = 10**11
_DIGITS_OF_SECONDS = 10
_LONGEST = 64
_ADVICE = "write ISO 8601, such as 2024-01-31T09:30:00Z, or Unix seconds or milliseconds"


def parse_time(field: str, text: str, date_order: Callable[[], DateOrder | None] = lambda: None) -> int:
    """Unix milliseconds. `date_order` is asked only about a date such as 4/2/2025."""
    try:
        time = _from_number(text) if text[4:5] != "-" and _NUMBER.fullmatch(text) else _from_date(text, date_order)
    except _Ambiguous as error:
        raise Invalid(f"{field}: {text[:_LONGEST]!r} {error}") from None
    except (ValueError, OverflowError):
        raise Invalid(f"{field}: {text[:_LONGEST]!r} is not a time; {_ADVICE}") from None
    if time < EPOCH:
        raise Invalid(f"{field}: {text[:_LONGEST]!r} is before 2000, which is as far back as IDs go; {_ADVICE}")
    return time


def find_date_order(texts: Iterable[str]) -> DateOrder | None:
    """The one order in which all these dates can be read, if there is just one."""
    orders = set(DateOrder)
    for text in texts:
        if (parts := _SHORT_DATE.fullmatch(text)) and (dates := _dates(parts)):
            orders &= dates.keys()
    return orders.pop() if len(orders) == 1 else None


class _Ambiguous(ValueError):
    pass


def _from_number(text: str) -> int:
    digits, is_scientific, _ = text.lower().partition("e")
    # Round seconds drop their last zeros in this notation, but a spreadsheet keeps only six digits of any number.
    if is_scientific and len(digits) < _DIGITS_OF_SECONDS - 1:
        raise _Ambiguous(f"is not a time, as it has lost digits to scientific notation; {_ADVICE}")
    number = float(text.replace(",", "."))
    if number >= _MOST_SECONDS * SECOND:
        raise _Ambiguous(f"is too large for seconds or milliseconds; {_ADVICE}")
    return round(number * SECOND if number < _MOST_SECONDS else number)


def _from_date(text: str, date_order: Callable[[], DateOrder | None]) -> int:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        if parts := _SHORT_DATE.fullmatch(text):
            return _from_date(f"{_one_date(parts, date_order)} {parts[5].strip()}".strip(), date_order)
        moment = _from_words(text)
    return ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _UNIX) // _MILLISECOND


def _one_date(parts: re.Match[str], date_order: Callable[[], DateOrder | None]) -> date:
    dates = _dates(parts)
    if not dates:
        raise ValueError(parts[0])
    if len(set(dates.values())) == 1:
        return dates.popitem()[1]
    if (order := date_order()) is None or order not in dates:
        choices = " or ".join(dates)
        raise _Ambiguous(f"could be more than one date, and the file's others don't tell; pass --date-order {choices}")
    return dates[order]


def _dates(parts: re.Match[str]) -> dict[DateOrder, date]:
    """The date under each day, month and year order in which it is valid."""
    first, second, third = int(parts[1]), int(parts[3]), int(parts[4])
    year = third if len(parts[4]) == 4 else 2000 + third
    readings = {DateOrder.DMY: (year, second, first), DateOrder.MDY: (year, first, second)}
    if len(parts[1]) == len(parts[4]):
        readings[DateOrder.YMD] = (2000 + first, second, third)
    dates = {}
    for order, reading in readings.items():
        try:
            dates[order] = date(*reading)
        except ValueError:
            continue
    return dates


def _from_words(text: str) -> datetime:
    """Parses it twice with different defaults and field orders, and refuses it as ambiguous if the results differ."""
    # JavaScript ends a date with its zone's name in brackets, after the offset.
    text = re.sub(r"(?<=[+-]\d{4}) \([^()]*\)$", "", text)
    if len(text) > _LONGEST:
        raise ValueError(text)
    # dateutil takes GMT+2 in the POSIX sense, as two hours behind.
    text = re.sub(r"(?:GMT|UTC)(?=[+-]\d)", "", text)
    year_first = re.match(r"\d{4}", text) is not None
    one = parser.parse(text, default=datetime(2000, 1, 1), tzinfos=_offset)
    other = parser.parse(text, default=datetime(2004, 3, 2), tzinfos=_offset, dayfirst=not year_first, yearfirst=True)
    if one != other:
        raise _Ambiguous(f"could be more than one date; {_ADVICE}")
    return one


def _offset(zone: str | None, seconds: int | None) -> int:
    if zone and seconds is None:
        raise _Ambiguous(f"names its time zone by letters, which several zones may share; {_ADVICE}")
    return seconds or 0

"""Times as files spell them. A spelling that could mean two times is refused."""

import re
from datetime import UTC, datetime, timedelta

from dateutil import parser

from feed_storage.errors import Invalid
from feed_storage.records.clock import SECOND
from feed_storage.records.ids import EPOCH

_UNIX = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
# Eight digits are a date such as 20240131: as seconds they would be in the 1970s.
_NUMBER = re.compile(r"(?!\d{8}$)\d+(\.\d*)?")
# As seconds this is the year 5138, and as milliseconds 1973.
_MOST_SECONDS = 10**11
_LONGEST = 64
_ADVICE = "write ISO 8601, such as 2024-01-31T09:30:00Z, or Unix seconds or milliseconds"


def parse_time(field: str, text: str) -> int:
    """Unix milliseconds."""
    try:
        time = _from_number(float(text)) if _NUMBER.fullmatch(text) else _from_date(text)
    except (ValueError, OverflowError) as error:
        cause = error if isinstance(error, _Ambiguous) else "is not a time"
        raise Invalid(f"{field}: {text[:_LONGEST]!r} {cause}; {_ADVICE}") from error
    if time < EPOCH:
        raise Invalid(f"{field}: {text!r} is before 2000, which is as far back as IDs go; {_ADVICE}")
    return time


class _Ambiguous(ValueError):
    pass


def _from_number(number: float) -> int:
    if number >= _MOST_SECONDS * SECOND:
        raise _Ambiguous("is too large for seconds or milliseconds")
    return round(number * SECOND if number < _MOST_SECONDS else number)


def _from_date(text: str) -> int:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        moment = _from_words(text)
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _UNIX) // _MILLISECOND


def _from_words(text: str) -> datetime:
    """Reads it twice, under opposite guesses for whatever it leaves open."""
    if len(text) > _LONGEST:
        raise ValueError(text)
    # dateutil takes GMT+2 in the POSIX sense, as two hours behind.
    text = re.sub(r"(?:GMT|UTC)(?=[+-]\d)", "", text)
    year_first = re.match(r"\d{4}", text) is not None
    one = parser.parse(text, default=datetime(2000, 1, 1), tzinfos=_offset)
    other = parser.parse(text, default=datetime(2004, 3, 2), tzinfos=_offset, dayfirst=not year_first, yearfirst=True)
    if one != other:
        raise _Ambiguous("could be more than one date")
    return one


def _offset(zone: str | None, seconds: int | None) -> int:
    if zone and seconds is None:
        raise _Ambiguous("names its time zone by letters, which several zones may share")
    return seconds or 0

"""Numbers as files spell them: with a decimal point or comma, and perhaps with their thousands in groups."""

import re
from collections.abc import Callable, Iterable

from feed_storage.errors import Invalid
from feed_tools.importing.options import DecimalMark

_QUOTED = 40


def _spelling(mark: str, other_mark: str) -> re.Pattern[str]:
    # Groups of two are India's: 12,34,567.
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{other_mark} '’\u00a0\u202f][0-9]{{2,3}})*[{other_mark} '’\u00a0\u202f][0-9]{{3}}"
    return re.compile(rf"(?=.*[0-9])([-+−]?)({grouped}|[0-9]*)(?:[{mark}]([0-9]*))?((?<=[0-9.])[eE][-+]?[0-9]+)?")


_SPELLINGS = {DecimalMark.POINT: _spelling(".", ","), DecimalMark.COMMA: _spelling(",", ".")}


def parse_number(field: str, text: str, decimal_mark: Callable[[], DecimalMark | None]) -> float:
    """`decimal_mark` is asked only about a number such as 1,500, which is 1500 in some countries and 1.5 in others."""
    readings = _readings(text)
    if not readings:
        raise Invalid(f"{field}: {text[:_QUOTED]!r} is not a plain number; write it like 1234.5, or 0 for none")
    if len(set(readings.values())) == 1:
        return readings.popitem()[1]
    if (mark := decimal_mark()) is None:
        cause = "could be two numbers, and the column's others don't tell which"
        raise Invalid(f"{field}: {text!r} {cause}; pass --decimal-mark point or comma")
    return readings[mark]


def find_decimal_marks(texts: Iterable[str]) -> set[DecimalMark]:
    """Those with which all these numbers can be read."""
    marks = set(DecimalMark)
    for text in texts:
        marks &= _readings(text).keys() or marks
    return marks


def _readings(text: str) -> dict[DecimalMark, float]:
    readings = {}
    for mark, spelling in _SPELLINGS.items():
        if len(text) < 400 and (parts := spelling.fullmatch(text)):
            sign, whole, fraction, exponent = parts.groups("")
            readings[mark] = float(f"{sign.replace('−', '-')}0{re.sub('[^0-9]', '', whole)}.{fraction}{exponent}")
    return readings

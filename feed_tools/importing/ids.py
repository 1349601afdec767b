"""IDs as they come out of programs that wrap them, or that take them for floating-point numbers."""

import re
from collections.abc import Iterable
from decimal import Decimal

from feed_storage.errors import Invalid

EXACT_FLOATS = 2**53
# A float is printed with at most this many digits that matter, so longer numbers end in zeros.
FLOAT_DIGITS = 17

# mongoexport's CSV, extended JSON inside a cell, and the formula that keeps a spreadsheet from dropping zeros.
_WRAPPED = re.compile(r"""(?:ObjectId|UUID)\(["']?([\w-]+)["']?\)|\{ ?["']\$oid["'] ?: ?["'](\w+)["'] ?\}|="(.*)\"""")
_WHOLE = re.compile(r"(-?[0-9]+)(?:[.,]0+)?")
_SCIENTIFIC = re.compile(r"-?[0-9](?:[.,]([0-9]+))?([eE])\+([0-9]{1,3})|-?[0-9]\.([0-9]+)([eE])([0-9]{1,2})")
_SPREADSHEET_ERROR = re.compile(r"#(REF!|VALUE!|NUM!|NULL!|DIV/0!|NAME\?|#+)")
# A spreadsheet turns to scientific notation from here on.
_SHOWN_IN_FULL = 10**11
# Whole IDs would end in this many zeros by chance in one file of a million.
_TELLING_ZEROS = 6
_ADVICE = "export the IDs again, and keep them as text on the way"


def unwrapped(field: str, text: str) -> str:
    if wrapped := _WRAPPED.fullmatch(text):
        return wrapped[wrapped.lastindex or 0]
    if text.startswith(('{"', "{'", '["', "['", "[{")):
        raise Invalid(f"{field}: is an object or a list; name the ID inside it, as in --column author.id={field}")
    if _SPREADSHEET_ERROR.fullmatch(text):
        raise Invalid(f"{field}: {text!r} is a spreadsheet's error, and not an ID")
    return text


def is_number(text: str) -> bool:
    return bool(_WHOLE.fullmatch(text) or is_scientific(text))


def is_scientific(text: str) -> bool:
    return _SCIENTIFIC.fullmatch(text) is not None


def from_float(field: str, text: str) -> str:
    """The digits of `123.0` or `1e+05`. Refuses a float that may stand for several IDs, as `1.23457E+17` does."""
    number = Decimal(text.replace(",", "."))
    # R writes a round number as 1e+05 because that is shorter, and loses nothing by it.
    is_round = "e" in text and abs(number) < _SHOWN_IN_FULL and len(text) < len(f"{number:f}")
    has_all_digits = int(number.as_tuple().exponent) <= 0 or is_round
    if abs(number) >= EXACT_FLOATS or not has_all_digits or number != int(number):
        raise _lost_digits(field, text)
    return str(int(number))


def seems_rounded(digits: str) -> bool:
    """Whether a long number is as a spreadsheet or JavaScript prints a float: some 15 digits, and then zeros."""
    return FLOAT_DIGITS <= len(digits) <= 40 and 13 <= len(digits.rstrip("0")) < len(digits) and _survives_float(digits)


def are_rounded(column: Iterable[str]) -> bool:
    """One ID can end in zeros by chance, but not every long one of a column."""
    seen: set[str] = set()
    for text in column:
        if len(text) >= FLOAT_DIGITS and text.isdecimal():
            if not _survives_float(text):
                return False
            if len(seen) < _TELLING_ZEROS and seems_rounded(text):
                seen.add(text)
    # IDs that are a time shifted left by many bits are all exactly floats, and their zeros are their own.
    are_exact = all(int(float(text)) == int(text) for text in seen)
    return not are_exact and sum(len(text) - len(text.rstrip("0")) for text in seen) >= _TELLING_ZEROS


def rounded(field: str, text: str) -> Invalid:
    return Invalid(f"{field}: {text!r} and the column's other long IDs were rounded, as floats are; {_ADVICE}")


def _survives_float(digits: str) -> bool:
    return Decimal(repr(float(digits))) == Decimal(digits)


def _lost_digits(field: str, text: str) -> Invalid:
    cause = "is a float that has lost digits, as in a spreadsheet or a data frame, so different IDs may have merged"
    return Invalid(f"{field}: {text!r} {cause}; {_ADVICE}")

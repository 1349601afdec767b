"""A request's `context`, an open-ended map of strings, as the features `context__<key>`."""

import re
from collections.abc import Mapping
from zlib import crc32

CONTEXT_PREFIX = "context__"
# LightGBM keeps a bit for each possible category in every split, so there can't be many.
CATEGORIES = 4096

_NUMBER = re.compile(r"[-+]?[0-9]{1,18}(\.[0-9]+)?([eE][-+]?[01]?[0-9])?")


def is_number(value: str) -> bool:
    return _NUMBER.fullmatch(value) is not None


def context_value(value: str) -> float:
    """A number is itself, and any other string a category that is the same in every process."""
    return float(value) if is_number(value) else float(crc32(value.encode()) % CATEGORIES)


def context_features(context: Mapping[str, str]) -> dict[str, float]:
    """The same for every post of the request. A key that the request lacks is NaN to a model."""
    return {CONTEXT_PREFIX + key: context_value(value) for key, value in context.items()}

"""Fields: the keys of a post's `attributes` that a feed declares as numbers or categories."""

from contextlib import suppress
from math import isfinite
from typing import Any

import msgspec

from feed_storage.records.posts import Post


def attributes_of(post: Post) -> dict[str, Any]:
    """Attributes that are not a JSON object have no keys."""
    with suppress(msgspec.DecodeError):
        if post.attributes and isinstance(attributes := _DECODER.decode(post.attributes), dict):
            return attributes
    return {}


def as_number(value: object) -> float | None:
    """None, which means unknown, for anything but a finite JSON number."""
    with suppress(OverflowError):
        if isinstance(value, int | float) and not isinstance(value, bool) and isfinite(value):
            return float(value)
    return None


def as_category(value: object) -> str | None:
    """A string, whole number or boolean as text, so that 7 and "7" are one category. Anything else is unknown."""
    if isinstance(value, bool):
        return "true" if value else "false"
    return str(value) if isinstance(value, str | int) else None


# A number that is too large for a float becomes infinite, and so spoils only its own field.
_DECODER = msgspec.json.Decoder(float_hook=float)

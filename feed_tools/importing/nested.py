"""Lists and objects inside a cell: JSON, a PostgreSQL array, or what pandas and R print for one."""

import ast
import re
import warnings
from contextlib import suppress
from typing import Any

import msgspec

from feed_server.limits import TEXT_BYTES

_ARRAY_ITEM = r'"(?:[^"\\]|\\.)*+"|[^",{}]++'
_POSTGRES_ARRAY = re.compile(rf"\{{(?:(?:{_ARRAY_ITEM})(?:,(?:{_ARRAY_ITEM}))*+)?\}}")


def as_structure(text: str) -> dict[str, Any] | list[Any] | None:
    """None unless it is an object or a list, in JSON or as Python prints one."""
    with suppress(msgspec.DecodeError, ValueError, RecursionError):
        return _if_structure(msgspec.json.decode(text))
    if len(text) > TEXT_BYTES:
        return None
    # A list that was a NumPy array has no commas, and Python would join its strings into one.
    text = re.sub(r"'\s+'", "', '", text) if text.startswith("['") else text
    with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return _if_structure(ast.literal_eval(text))
    return None


def as_list(text: str) -> list[Any] | None:
    """None unless it is a list, or one object, which counts as a list of one."""
    if _POSTGRES_ARRAY.fullmatch(text) and not text.startswith("{'"):
        items = [item for item in re.findall(_ARRAY_ITEM, text[1:-1]) if item != "NULL"]
        texts = [re.sub(r"\\(.)", r"\1", item[1:-1]) if item[0] == '"' else item.strip() for item in items]
        # The items of a jsonb[] are JSON themselves.
        return [as_structure(each) or each.strip('"') for each in texts]
    structure = as_structure(f"[{text[2:-1]}]" if text.startswith("c(") else text)
    return [structure] if isinstance(structure, dict) else structure


def _if_structure(value: object) -> dict[str, Any] | list[Any] | None:
    return value if isinstance(value, dict | list) else None

"""What a stored view is: a kind of packed row, with one row for each post, account or conversation."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

# A view's name, then the number of a post or an account, then the packed row. None or no entry: there is no row.
Rows = Mapping[str, Mapping[int, bytes | None]]
# An array with named fields.
Records = NDArray[Any]


@dataclass(frozen=True)
class Field:
    """Eight bytes. An `id` is an integer, 0 for none. A `time` is a float of Unix milliseconds, 0 for never.

    A `count` is a float, and is also the feature `view__field` just as it is stored.
    """

    name: str
    description: str
    kind: Literal["count", "time", "id"] = "count"


@dataclass(frozen=True, eq=False)
class View:
    name: str
    # A conversation's number is its first post's ID; an author's and a viewer's is the account's.
    entity: Literal["post", "conversation", "author", "viewer"]
    description: str
    fields: tuple[Field, ...]
    # 0: a row is one record. Otherwise it is up to this many, ascending by their first field, an `id`.
    most_records: int = 0

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(field.name for field in self.fields)

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        """Of one record: `np.frombuffer(row, view.dtype)` reads any row."""
        return np.dtype([(field.name, "<i8" if field.kind == "id" else "<f8") for field in self.fields])

    @cached_property
    def unknown(self) -> bytes:
        """The record that is read in place of a row that isn't there."""
        return np.array(tuple(np.nan if field.kind == "count" else 0 for field in self.fields), self.dtype).tobytes()

"""Keys and versions of feature rows.

Each row begins with its version, as 8 big-endian bytes that sort in order. The store keeps a row's highest version.
"""

from collections.abc import Collection, Mapping
from typing import Any

from feature_store.arithmetic import VIEWS

STAMP_BYTES = 8
# What is cached for a row that never existed. Any real row is newer.
NO_ROW = bytes(STAMP_BYTES)
# For each partition, a row that is only a stamp: the time of the latest event that has been folded.
LATEST_KEY = b"latest_event:%d"
# Release 0.1.0 kept its one position under this key.
PROGRESS_KEY = b"progress"

# For each view, numbers of posts or accounts.
Numbers = Mapping[str, Collection[Any]]
# A pseudo-view for the rows of user-defined views, which are looked up by full key and keep their version stamps.
USERS = ""

_BUILT_IN = (LATEST_KEY.removesuffix(b"%d"), *(f"{view.name}:".encode() for view in VIEWS))


def stamp(version: int) -> bytes:
    return version.to_bytes(STAMP_BYTES)


def template_of(view: str) -> bytes:
    return b"%b" if view == USERS else view.encode() + b":%d"


def keys_of(numbers: Numbers) -> list[bytes]:
    return [key for view, wanted in numbers.items() for key in map(template_of(view).__mod__, wanted)]


def is_built_in(key: bytes) -> bool:
    """Whether the row can be computed again from the history."""
    return key == PROGRESS_KEY or key.startswith(_BUILT_IN)

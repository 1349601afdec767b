"""Keys and version stamps of feature rows.

Each row begins with its version, as 8 big-endian bytes that sort in order.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from hashlib import blake2b
from typing import Any

import msgspec

from feature_store.arithmetic import VIEWS
from feed_storage.store.contract import FeatureRows
from feed_storage.store.feature_versions import version_at

STAMP_BYTES = 8
# What is cached for a row that never existed. Any real row is newer.
NO_ROW = bytes(STAMP_BYTES)
PROGRESS_KEY = b"progress"

_SHAPES = [
    (view.name, view.pairs, view.recent, [(field.name, field.kind, field.span) for field in view.fields])
    for view in VIEWS
]
SCHEMA = blake2b(msgspec.json.encode(_SHAPES), digest_size=8).hexdigest()

# For each view, numbers of posts or accounts.
Numbers = Mapping[str, Collection[Any]]
# A pseudo-view for the rows of user-defined views, which are looked up by full key and keep their version stamps.
USERS = ""


def stamp(version: int) -> bytes:
    return version.to_bytes(STAMP_BYTES)


class Progress(msgspec.Struct, frozen=True, array_like=True):
    """How far the built-in rows have got. It is itself a row, written and read together with the others.

    Each rebuild starts an edition. A row's version is its edition and then its position in the history, so
    it says which schema the row has, and whatever a rebuild writes is newer than all that it replaces.
    """

    edition: int = 0
    schema: str = SCHEMA
    position: int = 0
    # How far the edition before this one had got.
    target: int = 0
    # The time of the latest event that is folded in.
    latest: int = 0

    @property
    def version(self) -> int:
        return version_at(self.edition, self.position)

    @property
    def is_whole(self) -> bool:
        return self.schema == SCHEMA and self.position >= self.target

    def next_edition(self) -> "Progress":
        return Progress(self.edition + 1, SCHEMA, target=max(self.position, self.target))

    def pack(self) -> bytes:
        return stamp(self.version) + msgspec.msgpack.encode(self)

    def open(self, numbers: Numbers, rows: Iterable[bytes]) -> dict[str, dict[Any, bytes]]:
        """The rows of `keys_of(numbers)` as the arithmetic takes them."""
        remaining = iter(rows)
        return {
            view: dict(zip(each, map(self.opener(view), remaining), strict=False)) for view, each in numbers.items()
        }

    def opener(self, view: str) -> Callable[[bytes], bytes]:
        """A row of an earlier edition, or of a schema that isn't ours, opens as empty."""
        if view == USERS:
            return bytes
        oldest, is_ours = stamp(version_at(self.edition, 0)), self.schema == SCHEMA
        return lambda row: row[STAMP_BYTES:] if is_ours and row >= oldest else b""


_PROGRESS = msgspec.msgpack.Decoder(Progress)


def unpack_progress(row: bytes | None) -> Progress:
    return _PROGRESS.decode(row[STAMP_BYTES:]) if row else Progress()


def template_of(view: str) -> bytes:
    return b"%b" if view == USERS else view.encode() + b":%d"


def keys_of(numbers: Numbers) -> list[bytes]:
    return [key for view, wanted in numbers.items() for key in map(template_of(view).__mod__, wanted)]


async def read_stored(stored: FeatureRows, keys: Collection[bytes] = ()) -> tuple[Progress, list[bytes]]:
    found = await stored.get([PROGRESS_KEY, *keys])
    return unpack_progress(found.get(PROGRESS_KEY)), [found.get(key, NO_ROW) for key in keys]

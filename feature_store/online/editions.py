"""Each rebuild of the built-in rows begins a new edition of them. One document says which edition is current.

A row's version is its edition's rank, followed by the offset below which it reflects every change. So whatever a
rebuild writes is newer than all that it replaces, and a row says which schema it has.
"""

from collections.abc import Callable
from hashlib import blake2b

import msgspec

from feature_store.arithmetic import VIEWS
from feature_store.online.rows import PROGRESS_KEY, STAMP_BYTES, stamp
from feed_storage.store.contract import Store
from feed_storage.store.documents import update_document

EDITION = "features/edition"
_OFFSET_BITS = 44
_SHAPES = [
    (view.name, view.pairs, view.pairs_back, view.recent, [(each.name, each.kind, each.span) for each in view.fields])
    for view in VIEWS
]
SCHEMA = blake2b(msgspec.json.encode(_SHAPES), digest_size=8).hexdigest()


class Edition(msgspec.Struct, frozen=True):
    """A new store's first edition needs no building."""

    number: int = 0
    schema: str = SCHEMA
    is_built: bool = True
    # It was built from the events below these offsets of the activity log, and workers fold the rest.
    built_until: dict[int, int] = {}
    # While it is being built: the time after which its builder is taken to have died.
    lease: int = 0

    @property
    def rank(self) -> int:
        """Rises when a rebuild begins, and again when it ends."""
        return 2 * self.number + self.is_built

    @property
    def is_whole(self) -> bool:
        return self.is_built and self.schema == SCHEMA

    def version(self, offset: int) -> int:
        return (self.rank << _OFFSET_BITS) + offset

    @property
    def stamps(self) -> tuple[bytes, bytes]:
        """This edition's rows are from the first up to, but without, the second."""
        return stamp(2 * self.number << _OFFSET_BITS), stamp(2 * (self.number + 1) << _OFFSET_BITS)


async def read_edition(store: Store) -> Edition:
    stored = await store.documents.get(EDITION)
    return _decode(stored) if stored else await _before_any(store)


async def change_edition(store: Store, change: Callable[[Edition], Edition]) -> tuple[Edition, Edition]:
    """Returns it as it was and as it is."""

    async def changed(old: Edition | None) -> Edition:
        return change(old or await _before_any(store))

    def decode(stored: bytes | None) -> Edition | None:
        return _decode(stored) if stored else None

    old, new = await update_document(store.documents, EDITION, decode, msgspec.json.encode, changed)
    assert new
    return old or await _before_any(store), new


def _decode(stored: bytes) -> Edition:
    return msgspec.json.decode(stored, type=Edition)


async def _before_any(store: Store) -> Edition:
    """Release 0.1.0 had no such document. Its rows have another schema, and no version above that of its progress."""
    if progress := (await store.feature_rows.get([PROGRESS_KEY])).get(PROGRESS_KEY):
        return Edition(int.from_bytes(progress[:STAMP_BYTES]) >> (_OFFSET_BITS + 1), "0.1.0")
    return Edition()

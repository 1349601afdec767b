"""What a backup holds besides the store's tables."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from feed_storage.records.changes import Change
from feed_storage.store.tables import TABLES, Record

# A new kind of blob is backed up once its prefix is here.
BLOB_PREFIXES = ("models/", "log/", "media/", "uploads/")
BLOBS, ERASURES, FOLLOW_UPS, HISTORY = "blobs", "erasures", "follow_ups", "history"

# Each item is a table's name and some of its records.
Batches = Iterator[tuple[str, list[Any]]]


class BlobChunk(Record, frozen=True):
    key: str
    content: bytes
    # Whether the next record continues this blob.
    more: bool = False

    def __post_init__(self) -> None:
        if not self.key.startswith(BLOB_PREFIXES) or {"", ".."} & set(self.key.split("/")) or "\0" in self.key:
            raise ValueError("a blob lies outside the places that this homefeed keeps them in")


class HistoryChunk(Record, frozen=True):
    rows: int
    parquet: bytes


class Erasure(Record, frozen=True):
    """A deleted account whose data may be in the backup.

    `stranger` is the number it had as a viewer before its first write.
    """

    account: int
    stranger: int


RECORDS: dict[str, type[Struct]] = TABLES | {
    HISTORY: HistoryChunk,
    BLOBS: BlobChunk,
    ERASURES: Erasure,
    FOLLOW_UPS: Change,
}


def count_of(table: str, records: list[Any]) -> int:
    """A blob counts once, however many chunks it has, and the history counts its events."""
    if table == HISTORY:
        return sum(chunk.rows for chunk in records)
    return sum(not chunk.more for chunk in records) if table == BLOBS else len(records)

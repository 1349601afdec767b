"""What a store must do for an import: many rows in one write, which never undoes what accounts have done."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Protocol

from feed_storage.records.activity import Activity
from feed_storage.records.changes import Change
from feed_storage.records.copies import Copy, Removal
from feed_storage.records.posts import Post


@dataclass
class HistoryBatch:
    """A stretch of history, applied in the order of these fields."""

    # Stored posts as they were read, each with its new content, audience, place and `updated`.
    edited: list[tuple[Post, Post]] = field(default_factory=list)
    deleted: list[Post] = field(default_factory=list)
    added: list[Post] = field(default_factory=list)
    activity: list[Activity] = field(default_factory=list)
    # Where the added posts' copies and removals are, and those that were there when the batch was planned.
    external_ids: list[str] = field(default_factory=list)
    digests: list[bytes] = field(default_factory=list)
    copies: dict[str, Copy] = field(default_factory=dict)
    removals: dict[bytes, Removal] = field(default_factory=dict)


class Imports(Protocol):
    """A write that adds posts also outdates every stored feed, as nothing here is fanned out."""

    async def highest_ids(self, times: Collection[int]) -> dict[int, int]:
        """For each millisecond, the highest post ID that imports have used in it."""

    async def add_history(self, batch: HistoryBatch, change: Change) -> int:
        """Returns how many rows of activity were new.

        Raises `Conflict`, and writes nothing, if another writer has taken an added post's ID, external ID or repost,
        has changed its copy or removal, or has changed a post in `edited` or `deleted`.
        """

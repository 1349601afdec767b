"""What a store must do for an import: many rows in one write, which never undoes what accounts have done."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Protocol

from feed_storage.records.activity import Activity
from feed_storage.records.changes import Change
from feed_storage.records.posts import Post


@dataclass
class HistoryBatch:
    """A stretch of history, applied in the order of these fields."""

    deleted: list[Post] = field(default_factory=list)
    added: list[Post] = field(default_factory=list)
    # Imports narrow a post once, so a repeat leaves it alone if its author has widened it since.
    narrowed: list[int] = field(default_factory=list)
    # Those of `narrowed` that are for friends only, which every import sets again.
    for_friends: set[int] = field(default_factory=set)
    activity: list[Activity] = field(default_factory=list)


class Imports(Protocol):
    """A write that adds posts also outdates every stored feed, as nothing here is fanned out."""

    async def highest_ids(self, times: Collection[int]) -> dict[int, int]:
        """For each millisecond, the highest post ID that imports have used in it."""

    async def add_history(self, batch: HistoryBatch, change: Change) -> tuple[int, int]:
        """Returns how many stored posts were narrowed, and how many rows of activity were new.

        Raises `Conflict`, and writes nothing, if another writer took an added post's ID, external ID or repost,
        or deleted one of `deleted` first.
        """

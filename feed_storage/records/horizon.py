"""How far delivery has come, and what it has left for readers to pull."""

from dataclasses import dataclass

from feed_storage.records.ids import Ints


@dataclass(frozen=True, slots=True)
class Horizon:
    # Nothing at or below this ID is uncommitted or undelivered, apart from the posts of the authors below.
    watermark: int
    # Both ascending. A celebrity's posts are in no stored feed; an undelivered author has a dead letter.
    celebrities: Ints
    undelivered: Ints
    authors_version: int
    # A stored feed that was built under a lower one lacks imported posts.
    feeds_version: int

"""How far delivery has come, and what it has left for readers to pull."""

from dataclasses import dataclass

from feed_storage.records.ids import Ints


@dataclass(frozen=True, slots=True)
class Horizon:
    # Nothing at or below this ID is uncommitted or undelivered, apart from the posts of the authors below.
    watermark: int
    # The authors whose posts readers must pull from timelines, each array sorted. A celebrity's posts are never fanned
    # out, and an undelivered author has a post whose fan-out became a dead letter.
    celebrities: Ints
    undelivered: Ints
    authors_version: int
    # Rises with imports, which do not fan out. A stored feed that was built under a lower version must be rebuilt.
    feeds_version: int

"""Several timelines as one."""

from collections.abc import Sequence

import numpy as np

from candidates.sources import Timeline
from feed_storage.records.entries import Entries


class Merged:
    def __init__(self, timelines: Sequence[Timeline]) -> None:
        self._timelines = timelines

    @property
    def entries(self) -> Entries:
        return merge([timeline.entries for timeline in self._timelines], 0)

    async def read(self, at_most: int, above: int, count: int) -> Entries:
        parts = [await timeline.read(at_most, above, count) for timeline in self._timelines]
        # Below the point at which one of them stopped, that one may have more.
        return merge(parts, max((int(part.id[-1]) for part in parts if len(part)), default=0), count)


def merge(parts: Sequence[Entries], lowest: int, count: int = 0) -> Entries:
    """Newest first, down to the ID `lowest`, and about `count` of them if that is given.

    An entry that is in several parts stays as often, since a filter may remove one and keep another.
    """
    entries = Entries.join(parts)
    entries = entries[np.argsort(-entries.id, kind="stable")]
    return entries.where(entries.id >= max([lowest, *entries.id[count - 1 : count]]))

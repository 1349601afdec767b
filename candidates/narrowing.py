"""Narrows entries to the viewer's languages and the feed's conditions by their ranking rows, and finds their boosts.

This spares ranking and paging the posts that a filter would remove anyway. The filters still decide on each post that
is served.
"""

import numpy as np
from numpy.typing import NDArray

from candidates.filters import preferences, removed_by, topics
from candidates.query import Query
from candidates.ranking_rows import RankingRowCache
from candidates.sets import is_in
from candidates.trace import Trace
from feed_storage.caches.by_topic import ByTopic
from feed_storage.records.entries import Entries
from feed_storage.records.ranking_rows import language_number


class Narrower:
    def __init__(self, rows: RankingRowCache, factors: ByTopic | None = None) -> None:
        """`factors` gives each post's `conditions.factor_of`, in a feed that has conditions or boosts."""
        self._rows, self._factors = rows, factors

    def applies(self, query: Query) -> bool:
        return bool(query.languages or self._factors)

    async def narrow(self, entries: Entries, query: Query, trace: Trace | None) -> Entries:
        if not (len(entries) and self.applies(query)):
            return entries
        rows, keep = await self._rows.read(entries.post), np.ones(len(entries), np.bool_)
        if query.languages:
            wanted = np.array([0, *map(language_number, query.languages)])
            keep = is_in(rows["language"], wanted) | (entries.author == query.viewer.number)
            if trace:
                trace.note_if_removed(entries, entries.where(keep), removed_by(preferences.languages))
        if self._factors:
            is_met = (await self._factors.of(rows))[:, 0] > 0
            if trace:
                trace.note_if_removed(entries, entries.where(is_met), topics.FAILS_CONDITIONS)
            keep &= is_met
        return entries.where(keep)

    async def boosts(self, entries: Entries) -> NDArray[np.float64] | None:
        """For entries that `narrow` kept. None if the feed has no factors."""
        if not (self._factors and len(entries)):
            return None
        factors = (await self._factors.of(await self._rows.read(entries.post)))[:, 0]
        # A post that has just been edited may have 0, and its page will leave it out.
        return np.where(factors > 0, factors, 1)

"""The viewer's chronological feed: the stored feed, pulled timelines and their own posts, and the store below."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from candidates.sets import split
from candidates.sources.stored_feed import complete_feed
from candidates.viewer import Viewer
from feed_storage.caches import TIMELINE_ENTRIES, Caches
from feed_storage.records.entries import NO_ENTRIES, RECORD_BYTES, Entries, last_id
from feed_storage.records.horizon import Horizon
from feed_storage.records.ids import MAX_ID, Ints
from feed_storage.redis.connection import RedisDown
from feed_storage.store.contract import Posts


class Stretch(NamedTuple):
    """These accounts' entries are all known above `floor`."""

    accounts: Ints
    floor: int


class Followed:
    def __init__(self, posts: Posts, entries: Entries, stretches: list[Stretch]) -> None:
        # Newest first. May hold entries of accounts that are no longer followed.
        self.entries = entries.newest_first()
        self._posts, self._stretches = posts, stretches

    async def read(self, at_most: int, above: int, count: int) -> Entries:
        """Up to `count` entries in this range of IDs, from its top and without a gap. Empty only at its end."""
        while at_most > above:
            floor = max(above, *(stretch.floor for stretch in self._stretches))
            ascending = self.entries.id[::-1]
            last, first = len(ascending) - ascending.searchsorted([floor, at_most], side="right")
            if first < last or floor == above:
                return self.entries[first : min(last, first + count)]
            await self._deepen(min(at_most, floor), count)
        return NO_ENTRIES

    async def _deepen(self, top: int, count: int) -> None:
        accounts = np.concatenate([stretch.accounts for stretch in self._stretches if stretch.floor >= top])
        more = await self._posts.timeline(accounts.tolist(), top, count)
        self._stretches = [stretch for stretch in self._stretches if stretch.floor < top]
        self._stretches.append(Stretch(accounts, int(more.id[-1]) - 1 if len(more) == count else 0))
        self.entries = Entries.join([self.entries, more]).newest_first()


async def gather_followed(
    caches: Caches, viewer: Viewer, stored: bytes | None, horizon: Horizon, celebrities: Ints
) -> Followed:
    """Of the followed celebrities, only the timelines of these are read now; the store has the others'."""
    following = viewer.graph.following
    with suppress(RedisDown):
        if caches.redis.trusts(caches.redis.keys.feed % viewer.number):
            pushed, floor = await complete_feed(caches, viewer, stored, horizon)
            all_celebrities, others = split(following, horizon.celebrities)
            stretches = [Stretch(others, floor)]
            if len(celebrities) < len(all_celebrities):
                stretches.append(Stretch(split(all_celebrities, np.sort(celebrities))[1], MAX_ID))
            pulled = [viewer.number, *celebrities.tolist(), *split(following, horizon.undelivered)[0].tolist()]
            timelines = await caches.timelines.mirrored(pulled)
            stretches += [
                Stretch(np.array([author]), last_id(packed) - 1)
                for author, packed in timelines.items()
                if len(packed) >= TIMELINE_ENTRIES * RECORD_BYTES
            ]
            entries = Entries.join([pushed, Entries.unpack(b"".join(timelines.values()))])
            return Followed(caches.store.posts, entries, stretches)
    return Followed(caches.store.posts, NO_ENTRIES, [Stretch(np.append(following, viewer.number), MAX_ID)])

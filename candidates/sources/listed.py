"""A timeline over the store's post lists, such as those of some tags or of all public posts."""

from collections.abc import Collection

from feed_storage.records.entries import FLAGS, NO_ENTRIES, Entries
from feed_storage.records.ids import MAX_ID
from feed_storage.store.post_lists import PostLists


class Listed:
    def __init__(
        self, lists: PostLists, keys: Collection[str], kind: int, known: Entries = NO_ENTRIES, floor: int = MAX_ID
    ) -> None:
        """`known` holds every entry above `floor`, newest first. Each entry is marked with `kind`."""
        self._lists, self._keys, self._kind, self._floor = lists, keys, kind, floor
        self.entries = self._marked(known.where(known.id > floor))

    async def read(self, at_most: int, above: int, count: int) -> Entries:
        ids = self.entries.id
        known = self.entries.where((ids <= at_most) & (ids > above))[:count]
        if len(known) or (top := min(at_most, self._floor)) <= above:
            return known
        more = await self._lists.newest(self._keys, top, count)
        return self._marked(more.where(more.id > above))

    def _marked(self, entries: Entries) -> Entries:
        columns = entries.columns.copy()
        columns[FLAGS] |= self._kind
        return Entries(columns)

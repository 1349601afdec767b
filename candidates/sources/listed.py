"""A timeline over the store's post lists, such as those of some tags or of all public posts."""

from collections.abc import Collection

from candidates.sources import SourceRequest, Timeline
from candidates.sources.merged import Merged
from feed_storage.caches import Caches
from feed_storage.records.entries import FLAGS, NO_ENTRIES, Entries
from feed_storage.records.ids import MAX_ID
from feed_storage.records.post_lists import announcements_of
from feed_storage.store.post_lists import PostLists


def listed_timeline(
    request: SourceRequest, keys: Collection[str], kind: int, known: Entries = NO_ENTRIES, floor: int = MAX_ID
) -> Timeline:
    """`known` holds every entry above `floor`, newest first. Each entry is marked with `kind`."""
    request.post_lists.update(keys)
    listed = _Listed(request.caches.store.post_lists, keys, kind, known, floor)
    return Merged([listed, _Announced(request.caches, keys, kind)]) if request.query.since_id else listed


class _Listed:
    def __init__(self, lists: PostLists, keys: Collection[str], kind: int, known: Entries, floor: int) -> None:
        self._lists, self._keys, self._kind, self._floor = lists, keys, kind, floor
        self.entries = _marked(known.where(known.id > floor), kind)

    async def read(self, at_most: int, above: int, count: int) -> Entries:
        ids = self.entries.id
        known = self.entries.where((ids <= at_most) & (ids > above))[:count]
        if len(known) or (top := min(at_most, self._floor)) <= above:
            return known
        more = await self._lists.newest(self._keys, top, count)
        return _marked(more.where(more.id > above), self._kind)


class _Announced:
    """For polls: the pointers to the lists' posts whose media was late, or that `PutPost` stored in the past."""

    entries = NO_ENTRIES

    def __init__(self, caches: Caches, keys: Collection[str], kind: int) -> None:
        self._caches, self._keys, self._kind = caches, list(map(announcements_of, keys)), kind

    async def read(self, at_most: int, above: int, count: int) -> Entries:
        ids = (await self._caches.store.post_lists.newest(self._keys, at_most, count)).id
        if not (wanted := ids[ids > above].tolist()):
            return NO_ENTRIES
        pointers = await self._caches.posts.mirrored(wanted)
        return _marked(Entries.of(pointers[each] for each in wanted), self._kind)


def _marked(entries: Entries, kind: int) -> Entries:
    columns = entries.columns.copy()
    columns[FLAGS] |= kind
    return Entries(columns)

"""The newest entries of each tag's post list, cached as an author's timeline is."""

import asyncio
from collections.abc import Collection, Sequence

from feed_storage.caches.cache import Cache
from feed_storage.records.ids import MAX_ID
from feed_storage.records.post_lists import list_number, tag_list
from feed_storage.redis.client import Redis
from feed_storage.store.post_lists import PostLists

TAG_ENTRIES = 500
_SECONDS = 86_400


class TagLists:
    def __init__(self, redis: Redis, post_lists: PostLists) -> None:
        self._post_lists = post_lists
        # The cache goes by number and the store by key. These are the keys of the reads that are under way.
        self._reading: list[dict[int, str]] = []
        self.cache: Cache[bytes] = Cache(redis, redis.keys.tag_list, _SECONDS, self._load, bytes, bytes)

    async def newest(self, tags: Collection[str]) -> list[bytes]:
        """For each folded tag, its newest `TAG_ENTRIES` entries, packed and newest first. The store has the rest.

        They come through the mirror, so the viewer must have been loaded for this request.
        """
        keys = {list_number(key): key for key in map(tag_list, tags)}
        self._reading.append(keys)
        try:
            found = await self.cache.mirrored(keys)
        finally:
            self._reading.remove(keys)
        return [found[number] for number in keys]

    async def _load(self, numbers: Sequence[int]) -> dict[int, bytes]:
        keys = {number: key for reading in self._reading for number, key in reading.items()}
        lists = await asyncio.gather(*(self._post_lists.newest([keys[each]], MAX_ID, TAG_ENTRIES) for each in numbers))
        return {number: entries.pack() for number, entries in zip(numbers, lists, strict=True)}

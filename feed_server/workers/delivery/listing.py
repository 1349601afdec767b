"""Delivers changed posts to the feeds that read post lists, as fan-out delivers them to followers.

The store keeps the lists of tags and languages by itself. This keeps those of feeds' conditions, lists the pointers
that polls need, and tells watchers. The relay runs it before a change can be finished, so the watermark covers it.
"""

import asyncio
from collections.abc import Mapping, Sequence

from candidates.conditions import Conditions
from feed_server.definitions.lists import FeedLists, lists_met_by
from feed_storage.caches import Caches
from feed_storage.records.changes import Change
from feed_storage.records.entries import is_repost, last_id
from feed_storage.records.post_lists import RESTRICTED_POSTS, lists_of
from feed_storage.records.posts import Post
from feed_storage.redis.list_signs import ListSigns


class ListDelivery:
    def __init__(self, caches: Caches) -> None:
        self._store, self._lists, self._signs = caches.store, FeedLists(caches.store), ListSigns(caches.redis)

    async def deliver(self, changes: Sequence[Change]) -> None:
        new = {last_id(change.entry) for change in changes if change.entry and not is_repost(change.entry)}
        old = {post for change in changes for post in change.stale.posts}
        if not (new or old):
            return
        conditions, found = await asyncio.gather(self._lists.conditions(), self._store.posts.get(new | old))
        posts = [post for post in found.values() if not post.original]
        await self._lists.update(conditions, posts, old)
        pointers = [post for post in found.values() if post.id in new and _announces_own_post(post)]
        announced = await self._announce(pointers, conditions) if pointers else set()
        self._signs.change(announced.union(*(_lists_of(post, conditions) for post in posts)), changes[-1].id)

    async def _announce(self, pointers: list[Post], conditions: Mapping[str, Conditions]) -> set[str]:
        """Returns the keys of the lists that their posts are in."""
        posts = await self._store.posts.get({pointer.original for pointer in pointers})
        by_list: dict[str, list[Post]] = {}
        for pointer in pointers:
            for key in _lists_of(posts[pointer.original], conditions):
                by_list.setdefault(key, []).append(pointer)
        await asyncio.gather(*(self._store.post_lists.announce(key, by_list[key]) for key in by_list))
        return set(by_list)


def _announces_own_post(post: Post) -> bool:
    """As opposed to a page's or group's pointer, and to one that announces a repost."""
    return post.is_pointer and post.author == post.target_author and post.announces in (0, post.original)


def _lists_of(post: Post, conditions: Mapping[str, Conditions]) -> set[str]:
    """Those that a feed may read."""
    return (lists_of(post) - {RESTRICTED_POSTS}) | lists_met_by(post, conditions)

"""The post lists that workers keep for feeds with conditions: the public posts that meet them, newest first.

One document names the lists. Each is kept in step with every changed post from the moment that it is named there, and
is filled with the earlier posts after that, so no post falls between the two. Servers read a list once it is complete.
"""

import asyncio
from collections.abc import Callable, Collection, Mapping

from msgspec import Struct, json

from candidates.conditions import Conditions, met_by
from feed_server.definitions.records import FeedRecords
from feed_storage.records.clock import MINUTE, Clock
from feed_storage.records.ids import MAX_ID, id_at
from feed_storage.records.post_lists import PUBLIC_POSTS, lists_of
from feed_storage.records.posts import Post
from feed_storage.store.contract import Store
from feed_storage.store.documents import Update, update_document

FEED_LISTS = "feed_lists"
# A server stops reading the lists if it has not seen the document for this long. So a list that the document has
# called unused for several times as long has no readers.
BELIEVED_FOR = MINUTE
KEPT_UNUSED = 5 * MINUTE


class FeedList(Struct, frozen=True):
    # The `conditions_key` of its conditions, and a revision of any feed that has them.
    conditions: str
    revision: int
    # The earlier posts have been added down to this ID.
    floor: int = MAX_ID
    # When the floor reached 0, and when the last feed that used it went. Each is 0 until then.
    completed: int = 0
    unused_since: int = 0
    # It is no longer kept in step, and is about to be cleared. Its key is never used again.
    is_discarded: bool = False


# By the key of the post list.
Lists = dict[str, FeedList]


def lists_met_by(post: Post, conditions: Mapping[str, Conditions]) -> set[str]:
    return met_by(post, conditions) if conditions and PUBLIC_POSTS in lists_of(post) else set()


class FeedLists:
    def __init__(self, store: Store) -> None:
        self._store, self._records = store, FeedRecords(store.documents)
        self._conditions: dict[str, Conditions] = {}

    async def all(self) -> Lists:
        return _decode(await self._store.documents.get(FEED_LISTS))

    async def change(self, apply: Callable[[Lists], Lists]) -> Update[Lists]:
        return await update_document(self._store.documents, FEED_LISTS, _decode, json.encode, apply)

    async def complete(self) -> dict[str, tuple[str, int]]:
        """By `conditions_key`: the key of each list that may be read, and when it was completed."""
        usable = {key: each for key, each in (await self.all()).items() if each.completed and not each.unused_since}
        return {each.conditions: (key, each.completed) for key, each in usable.items()}

    async def conditions(self) -> dict[str, Conditions]:
        """Of each list that must be kept in step with the changes that are committed by now."""
        self._conditions = conditions = {
            key: self._conditions.get(key) or (await self._records.definition(each.revision)).conditions
            for key, each in (await self.all()).items()
            if not each.is_discarded
        }
        return conditions

    async def update(self, conditions: Mapping[str, Conditions], posts: Collection[Post], old: Collection[int]) -> None:
        """Adds each post to the lists whose conditions it meets. Those that are `old` also leave the others."""
        lists = self._store.post_lists
        while conditions and posts:
            met, writes = {post.id: lists_met_by(post, conditions) for post in posts}, []
            for key in conditions:
                if entering := [post for post in posts if key in met[post.id]]:
                    writes.append(lists.add(key, entering))
                if leaving := [post for post in posts if post.id in old and key not in met[post.id]]:
                    writes.append(lists.drop(key, leaving))
            await asyncio.gather(*writes)
            # Another worker may have listed a later version meanwhile, and these writes may have undone that.
            old = {post for post, keys in met.items() if keys or post in old}
            latest = await self._store.posts.get(old) if old else {}
            posts = [post for post in latest.values() if lists_met_by(post, conditions) != met[post.id]]

    async def update_stored(self, posts: Collection[int]) -> None:
        if posts and (conditions := await self.conditions()):
            await self.update(conditions, (await self._store.posts.get(posts)).values(), set(posts))


class CompleteLists:
    """The lists that this server may read, as it last saw them."""

    def __init__(self, lists: FeedLists, clock: Clock) -> None:
        self._lists, self._clock = lists, clock
        self._complete: dict[str, tuple[str, int]] = {}
        self._seen = 0

    async def refresh(self) -> None:
        self._seen, self._complete = self._clock(), await self._lists.complete()

    def key_for(self, conditions: str, since_id: int) -> str:
        """Empty if there is none. A list lacks the announcements from before its time, which an old poll needs."""
        key, completed = self._complete.get(conditions, ("", 0))
        is_usable = key and self._clock() - self._seen < BELIEVED_FOR and not 0 < since_id < id_at(completed)
        return key if is_usable else ""


def _decode(stored: bytes | None) -> Lists:
    return json.decode(stored, type=Lists) if stored else {}

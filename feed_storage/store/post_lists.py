"""What a store must do to list posts by tag, by language, or by anything that a worker chooses.

Every write of a post updates the lists that `records.post_lists.lists_of` names, in the same commit. A list never lacks
a post that belongs in it. After two writes to one post have raced it may have one too many, so readers check the posts
that they serve.
"""

from collections.abc import Collection
from typing import Protocol

from feed_storage.records.entries import Entries
from feed_storage.records.posts import Post


class PostLists(Protocol):
    async def newest(self, keys: Collection[str], at_most: int, limit: int) -> Entries:
        """The newest posts that are in any of these lists, with IDs up to `at_most`. Each comes once.

        Fewer than `limit` means that there are no more. The keys `EVERY_POST` walk all posts.
        """

    async def add(self, key: str, posts: Collection[Post]) -> None:
        """For a worker's own list."""

    async def drop(self, key: str, posts: Collection[Post]) -> None:
        """Takes them out of a worker's own list, if they are in it."""

    async def clear(self, key: str) -> None:
        """Empties a worker's own list."""

    async def announce(self, key: str, pointers: Collection[Post]) -> None:
        """Adds them to the `announcements_of` this list. Only their IDs are stored, so no account is named there."""

    async def forget_announcements(self, now: int) -> None:
        """Drops those that are older than `ANNOUNCEMENTS_KEPT`."""

"""The posts that a feed's definition puts first."""

from collections.abc import Sequence

from feed_storage.caches import Caches
from feed_storage.records.entries import FLAGS, PINNED, Entries


async def pinned_entries(caches: Caches, ids: Sequence[int]) -> Entries:
    """In their order, without those that don't exist. A repost stands for its post."""
    named = await caches.posts.mirrored([post for post in ids if post])
    shown = dict.fromkeys(named[post].original or post for post in ids if post in named)
    posts = await caches.posts.mirrored(shown)
    entries = Entries.of(posts[post] for post in shown if post in posts)
    entries.columns[FLAGS] |= PINNED
    return entries

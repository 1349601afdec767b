"""Tells the workers that count trends of the tags that an edit adds."""

import secrets
from contextlib import suppress

from candidates.trending.tally import WINDOW
from feed_storage.errors import Unavailable
from feed_storage.records.posts import Post
from feed_storage.records.tag_edits import TagEdit
from feed_storage.store.contract import Store


async def note_new_tags(store: Store, before: Post, post: Post, now: int) -> None:
    """Call it once the edit is stored. The record goes through the store, so that no edit waits for Kafka."""
    if now - post.created < WINDOW and not set(before.tags).issuperset(post.tags):
        with suppress(Unavailable):
            await store.actions.record([TagEdit(post.author, now, post.id, secrets.randbits(63))], None)

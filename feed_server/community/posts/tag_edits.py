"""Tells the workers that count trends of the tags that an edit adds."""

import secrets
from contextlib import suppress

from candidates.trending.tally import WINDOW
from feed_storage.activity.contract import ActivityLog
from feed_storage.errors import Unavailable
from feed_storage.records.posts import Post
from feed_storage.records.tag_edits import TagEdit


async def note_new_tags(activity: ActivityLog, before: Post, post: Post, now: int) -> None:
    """Call it once the edit is stored. The edit stands even if the log can't be reached."""
    if now - post.created < WINDOW and not set(before.tags).issuperset(post.tags):
        with suppress(Unavailable):
            await activity.append([TagEdit(post.author, now, post.id, secrets.randbits(63))])

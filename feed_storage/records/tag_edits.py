"""The record that an edit has given a post a new tag."""

from msgspec import Struct

from feed_storage.records.activity import POST, Activity, Int64, dated_key
from feed_storage.records.ids import time_of


class TagEdit(Struct, frozen=True, array_like=True, gc=False):
    actor: Int64
    time: Int64
    post: Int64
    # Random, so that two edits in one millisecond are not taken for a repeat.
    id: Int64

    @property
    def key(self) -> bytes:
        return dated_key(self.time, "tag edit", self.post, self.id)

    def as_posting(self) -> Activity:
        """Trends count a post's tags when they read that it was posted, and counting one twice changes nothing."""
        return Activity(self.key, time_of(self.post), self.actor, POST, self.post, self.actor, 0)

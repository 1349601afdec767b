"""What both stores keep of the posts that a viewer has seen."""

from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import NamedTuple
from zlib import crc32

from feed_storage.records.activity import POST, SEEN_POSTS, Activity
from feed_storage.records.impressions import Impressions, pack_int
from feed_storage.records.log_records import LogRecord

SEEN_BYTES = SEEN_POSTS * 8
# A list is cut back once in about this many posts, since that reads all of it.
_POSTS_BETWEEN_CUTS = 400


class Seen(NamedTuple):
    viewer: int
    # Of the latest record.
    time: int
    key: bytes
    # Packed IDs, oldest first.
    posts: bytes

    @property
    def is_cut_due(self) -> bool:
        return crc32(self.key) % _POSTS_BETWEEN_CUTS < len(self.posts) // 8


def seen_by_viewer(records: Iterable[LogRecord]) -> Iterator[Seen]:
    """The posts that each viewer saw or acted on, in order of the viewers."""
    by_viewer: dict[int, list[Activity | Impressions]] = {}
    for record in records:
        if isinstance(record, Impressions) or (isinstance(record, Activity) and record.action != POST):
            by_viewer.setdefault(record.actor, []).append(record)
    for viewer, some in sorted(by_viewer.items()):
        if len(some) > 1:
            some.sort(key=attrgetter("time"))
        packed = [pack_int(each.post) if isinstance(each, Activity) else each.post_ids for each in some]
        yield Seen(viewer, some[-1].time, some[-1].key, b"".join(packed)[-SEEN_BYTES:])

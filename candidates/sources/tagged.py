"""The posts that have any of some tags: those that the request or the feed names, or those that the viewer follows."""

from collections.abc import Callable, Collection

from candidates.query import Query
from candidates.sources import OpenTimeline, Source, SourceRequest, Timeline
from candidates.sources.listed import listed_timeline
from feed_storage.caches.tag_lists import TAG_ENTRIES
from feed_storage.records.entries import BY_TAG, NO_ENTRIES, RECORD_BYTES, Entries, last_id
from feed_storage.records.post_lists import tag_list

# Of the cached entries, a page unpacks about this many in all, and at least this many of each tag.
_IN_ALL, _OF_EACH = 600, 10


def _timeline_of(tags_of: Callable[[Query], Collection[str]]) -> OpenTimeline:
    async def open_timeline(request: SourceRequest) -> Timeline | None:
        if not (tags := tags_of(request.query)):
            return None
        size = min(max(_IN_ALL // len(tags), _OF_EACH), TAG_ENTRIES) * RECORD_BYTES
        heads = [packed[:size] for packed in await request.caches.tag_lists.newest(tags)]
        floor = max((last_id(head) - 1 for head in heads if len(head) == size), default=0)
        known = Entries.unpack(b"".join(heads)).newest_first()
        return listed_timeline(request, list(map(tag_list, tags)), BY_TAG, known, floor)

    return open_timeline


def _source(name: str, tags_of: Callable[[Query], Collection[str]], open_timeline: OpenTimeline, most: int) -> Source:
    async def newest(request: SourceRequest) -> Entries:
        timeline = await request.timeline(open_timeline)
        return timeline.entries[:most] if timeline else NO_ENTRIES

    return Source(name, lambda request: newest(request) if tags_of(request.query) else NO_ENTRIES, BY_TAG)


def named_tags(query: Query) -> Collection[str]:
    return query.tags


def followed_tags(query: Query) -> Collection[str]:
    return query.viewer.preferences.followed_tags


named_tags_timeline, followed_tags_timeline = _timeline_of(named_tags), _timeline_of(followed_tags)
with_named_tags = _source("tags", named_tags, named_tags_timeline, TAG_ENTRIES)
# Fewer, so that one busy tag leaves room for the followed accounts.
with_followed_tags = _source("followed_tags", followed_tags, followed_tags_timeline, 50)

"""Reading a stored feed, and mending it. A rebuild and a backfill are one thing: pull what it doesn't cover."""

from candidates.sets import highest
from candidates.viewer import Viewer
from feed_storage.caches import Caches
from feed_storage.records.clock import DAY
from feed_storage.records.entries import NO_ENTRIES, Entries
from feed_storage.records.graph import Graph
from feed_storage.records.horizon import Horizon
from feed_storage.records.ids import MAX_ID, among, time_of
from feed_storage.redis.feeds import CAP, Feeds, StoredFeed


async def complete_feed(caches: Caches, viewer: Viewer, stored: bytes | None, horizon: Horizon) -> tuple[Entries, int]:
    """Every delivered entry of the followed accounts that aren't celebrities, above a floor; and that floor."""
    if not len(viewer.graph.following):
        return NO_ENTRIES, 0
    feeds = Feeds(caches.redis)
    feed = StoredFeed.unpack(stored) if stored else await feeds.open(viewer.number)
    if feed.authors_version > horizon.authors_version:
        # It leaves out celebrities whom this process hasn't heard of yet.
        return NO_ENTRIES, MAX_ID
    since = viewer.graph.since
    is_due = feed.feeds_version < horizon.feeds_version or time_of(horizon.watermark) - time_of(feed.covers) > DAY
    if not is_due and highest(since) <= feed.covers:
        return feed.entries, feed.floor
    if not is_due and since[since > feed.covers].min() > horizon.watermark:
        # These follows are too new for a write to cover, so pulling covers the gap.
        return await _with_uncovered(caches, feed, viewer.graph, horizon)
    # The cached graph may lack follows that an import has just added with old dates.
    entries, floor = await _with_uncovered(caches, feed, await caches.store.ties.graph(viewer.number), horizon)
    await feeds.replace(viewer.number, feed, entries, floor, horizon)
    return entries, floor


async def _with_uncovered(caches: Caches, feed: StoredFeed, graph: Graph, horizon: Horizon) -> tuple[Entries, int]:
    is_outdated = feed.feeds_version < horizon.feeds_version
    entries, floor, covers = (NO_ENTRIES, 0, 0) if is_outdated else (feed.entries, feed.floor, feed.covers)
    authors = graph.following[(graph.since > covers) & ~among(graph.following, horizon.celebrities)]
    pulled = await caches.store.posts.timeline(authors.tolist(), MAX_ID, CAP) if len(authors) else NO_ENTRIES
    if len(pulled) == CAP:
        floor = max(floor, int(pulled.id[-1]) - 1)
    entries = Entries.join([entries, pulled])
    return entries.where((entries.id > floor) & among(entries.account, graph.following)).newest_first(), floor

"""The posts that the request itself proposes."""

from collections.abc import Awaitable

from candidates.sources import Reason, Source, SourceRequest
from feed_storage.records.entries import NO_ENTRIES, REQUESTED, Entries


def _fetch(request: SourceRequest) -> Awaitable[Entries] | Entries:
    return _read(request) if request.extra_posts or request.extra_external_ids else NO_ENTRIES


async def _read(request: SourceRequest) -> Entries:
    ids, caches = list(request.extra_posts), request.caches
    if request.extra_external_ids:
        ids += (await caches.store.posts.by_external_id(request.extra_external_ids)).values()
    posts = await caches.posts.get(ids)
    posts |= await caches.posts.get([post.original for post in posts.values() if post.original])
    return Entries.of(post for post in posts.values() if not post.original)


proposed_by_caller = Source("caller", _fetch, REQUESTED, Reason.CALLER)

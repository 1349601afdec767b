"""The posts that the request itself proposes."""

from candidates.sources import SourceRequest
from feed_storage.records.entries import NO_ENTRIES, Entries, Reason


async def proposed_by_caller(request: SourceRequest) -> Entries:
    ids, caches = list(request.extra_posts), request.caches
    if request.extra_external_ids:
        ids += (await caches.store.posts.by_external_id(request.extra_external_ids)).values()
    if not ids:
        return NO_ENTRIES
    posts = await caches.posts.get(ids)
    posts |= await caches.posts.get([post.original for post in posts.values() if post.original])
    return Entries.of(post for post in posts.values() if not post.original).recommended(Reason.CALLER)

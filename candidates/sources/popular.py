"""The posts that most accounts engaged with lately, and the newest public ones. The same for every viewer."""

from candidates.sources import SourceRequest
from feed_storage.caches import each
from feed_storage.caches.cache import Cache
from feed_storage.records.entries import Entries, Reason

_ENGAGEMENTS = 2000
_POPULAR = 100
_NEWEST = 200
_SECONDS = 1


async def popular_or_newest(request: SourceRequest) -> Entries:
    store, redis = request.caches.store, request.caches.redis

    async def load(_: int) -> Entries:
        popular = await store.history.popular(_ENGAGEMENTS, _POPULAR)
        newest = await store.posts.newest_public(_NEWEST)
        return Entries.join(
            [popular.where(popular.flags == 0).recommended(Reason.POPULAR), newest.recommended(Reason.NEWEST)]
        )

    cache = Cache(redis, redis.keys.popular, _SECONDS, each(load), Entries.pack, Entries.unpack)
    return (await cache.mirrored([0]))[0]

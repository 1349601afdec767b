"""Posts by the authors whom the viewer's closest followed accounts follow most."""

import asyncio

import numpy as np

from candidates.sources import Reason, Source, SourceRequest
from feed_storage.caches import Caches, each, unpack_ints
from feed_storage.caches.cache import Cache, kind_of
from feed_storage.records.entries import RECORD_BYTES, Entries
from feed_storage.records.ids import NO_INTS, Ints, among
from feed_storage.redis.mirrored import prefetch

_ACCOUNTS = 16
_FOLLOWS_OF_EACH = 200
_AUTHORS = 12
_POSTS_OF_EACH = 6
# The choice of authors is kept this long, or until the viewer's own ties change.
_SECONDS = 3600


async def _fetch(request: SourceRequest) -> Entries:
    caches, viewer = request.caches, request.query.viewer

    async def choose_authors(_: int) -> Ints:
        profiles = await caches.profiles.get(request.closest(viewer.graph.following, _ACCOUNTS).tolist())
        closest = [each for each, profile in profiles.items() if not (profile.is_gone or each in viewer.barred)]
        reads = (caches.store.ties.following(account, 0, _FOLLOWS_OF_EACH) for account in closest)
        authors, votes = np.unique(np.concatenate([NO_INTS, *await asyncio.gather(*reads)]), return_counts=True)
        known = np.sort([viewer.number, *viewer.graph.following, *viewer.graph.barred, *viewer.graph.unfollowed])
        new = ~among(authors, known)
        return authors[new][np.argsort(-votes[new], kind="stable")[:_AUTHORS]]

    chosen = Cache(
        caches.redis, caches.redis.keys.network, _SECONDS, each(choose_authors), np.ndarray.tobytes, unpack_ints
    )
    timelines = await caches.timelines.mirrored((await chosen.mirrored([viewer.number]))[viewer.number].tolist())
    entries = Entries.unpack(b"".join([timeline[: _POSTS_OF_EACH * RECORD_BYTES] for timeline in timelines.values()]))
    return entries.where(entries.flags == 0)


def _prefetch(caches: Caches, viewer: int) -> None:
    prefetch(caches.redis, [(kind_of(caches.redis.keys.network, _SECONDS, unpack_ints), [viewer])])


followed_by_followed = Source("followed_by_followed", _fetch, reason=Reason.FOLLOWED_BY_FOLLOWED, prefetch=_prefetch)

"""Posts that the viewer's closest followed accounts liked or replied to."""

from candidates.sources import Reason, Source, SourceRequest
from feed_storage.records.entries import Entries

_ACCOUNTS = 24


async def _fetch(request: SourceRequest) -> Entries:
    closest = request.closest(request.query.viewer.graph.following, _ACCOUNTS)
    engaged = await request.caches.engaged.mirrored(closest.tolist())
    return Entries.unpack(b"".join(engaged.values()))


engaged_by_followed = Source("engaged_by_followed", _fetch, reason=Reason.ENGAGED_BY_FOLLOWED)

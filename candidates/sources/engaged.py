"""Posts that the viewer's closest followed accounts liked or replied to."""

from candidates.sources import SourceRequest
from feed_storage.records.entries import Entries, Reason

_ACCOUNTS = 24


async def engaged_by_followed(request: SourceRequest) -> Entries:
    engaged = await request.caches.engaged.mirrored(request.closest[:_ACCOUNTS])
    return Entries.unpack(b"".join(engaged.values())).recommended(Reason.ENGAGED_BY_FOLLOWED)

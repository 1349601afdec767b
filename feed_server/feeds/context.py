"""The state of one request for a page."""

import asyncio
import secrets
from collections.abc import Awaitable
from time import monotonic

from candidates.hydration import PostHydrator
from candidates.sets import highest, split
from candidates.sources.followed import Followed, gather_followed
from candidates.viewer import Viewer
from feed_server.feeds.overload import Shed
from feed_server.feeds.request import Assignment, FeedRequest, Policy, StageTiming
from feed_server.request_id import REQUEST_ID
from feed_storage.caches import Caches
from feed_storage.records.entries import Entries
from feed_storage.records.horizon import Horizon
from feed_storage.records.ids import Ints, id_at

# Of a page's time, what is kept for filling and sending it.
_FINISHING_SECONDS = 0.04


class FeedContext:
    def __init__(
        self,
        caches: Caches,
        request: FeedRequest,
        policy: Policy,
        seats: tuple[Assignment, ...],
        viewer: Viewer,
        stored_feed: bytes | None,
        horizon: Horizon,
        now: int,
        started: float,
    ) -> None:
        self.caches, self.request, self.policy, self.viewer = caches, request, policy, viewer
        self.stored_feed, self.horizon, self.now = stored_feed, horizon, now
        # The policy and the seats are those of a session that would begin now.
        self.seats, self.started = seats, started
        self.request_id = REQUEST_ID.get() or secrets.token_hex(12)
        self.known = PostHydrator(caches, viewer)
        self.shed = Shed.NOTHING
        self.laps: list[StageTiming] = []
        self.gathered: Entries | None = None
        self._lapped = started
        self.degradations: set[int] = set()
        # Set by a ranked session's sources, so that the page doesn't gather the same again.
        self.gathering: Awaitable[Followed] | None = None
        self._followed: Followed | None = None
        callers = request.seconds - min(_FINISHING_SECONDS, request.seconds / 2)
        self._steps_end = started + min(policy.source_seconds + policy.rank_seconds, callers)

    @property
    def began(self) -> int:
        """An ID above all that exists now, even if a clock has stepped back."""
        graph = self.viewer.graph
        return max(id_at(self.now + 1) - 1, self.horizon.watermark, highest(graph.since), highest(graph.less_since))

    @property
    def celebrities(self) -> Ints:
        return split(self.viewer.graph.following, self.horizon.celebrities)[0]

    def deadline(self, seconds: float) -> float:
        """On the event loop's clock, for a step that begins now and may take this long."""
        return asyncio.get_running_loop().time() + min(seconds, self._steps_end - monotonic())

    def lap(self, stage: str, left: int) -> None:
        """Ends a stage. Metrics, traces and the funnel all come from these."""
        began, self._lapped = self._lapped, monotonic()
        self.laps.append(StageTiming(stage, left, self._lapped - began))

    async def followed(self) -> Followed:
        if self.gathering:
            return await asyncio.shield(self.gathering)
        self._followed = self._followed or await gather_followed(
            self.caches, self.viewer, self.stored_feed, self.horizon, self.celebrities
        )
        return self._followed

"""The experiments as a server sees them: kept in step with the store, and told of each page."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from time import monotonic

from feed_server.experiments.assignment import FORCED, Assigner, Enrolment
from feed_server.experiments.exposures import Exposure, Exposures
from feed_server.experiments.state import Book, State, decode_state
from feed_server.feeds.context import FeedContext
from feed_server.feeds.position import Position
from feed_server.feeds.request import Policy
from feed_storage.errors import Unavailable

REFRESH_SECONDS = 0.5


class LiveExperiments:
    def __init__(self, book: Book, base: Policy, exposures: Exposures) -> None:
        self.exposures = exposures
        self.assigner = Assigner(State(), base)
        self._book, self._base = book, base
        self._stored: bytes | None = None
        # Keeps a slow read from putting an older state back.
        self._refreshing = asyncio.Lock()

    async def refresh(self) -> None:
        async with self._refreshing:
            if (stored := await self._book.stored()) != self._stored:
                self.assigner, self._stored = Assigner(decode_state(stored), self._base), stored

    def enrol(self, viewer_id: str, context: Mapping[str, str]) -> Enrolment:
        """For a session that begins now."""
        return self.assigner.enrol(viewer_id, context)

    async def served(self, visit: FeedContext, position: Position, posts: int, begins_session: bool) -> dict[str, str]:
        """Notes the page's exposures, and returns the session's assignments."""
        if not position.seats:
            return {}
        if max(position.seats)[0] >= self.assigner.state.next_number:
            # The session began on a server that heard of the experiment sooner.
            with suppress(Unavailable):
                await self.refresh()
        if not (visit.request.peek or visit.request.names_order):
            self._expose(visit, position, posts, begins_session)
        return self.assigner.names(position.seats)

    def _expose(self, visit: FeedContext, position: Position, posts: int, begins_session: bool) -> None:
        row = int(visit.request_id[:15], 16), visit.viewer.number, visit.now
        fell_back = begins_session and not (position.is_ranked or visit.policy.chronological)
        latency_us = round((monotonic() - visit.started) * 1e6)
        for experiment, variant, stratum in position.seats:
            if stratum != FORCED:
                exposure = Exposure(*row, variant, stratum, begins_session, posts, fell_back, latency_us)
                self.exposures.note(experiment, visit.request.viewer_id, exposure)

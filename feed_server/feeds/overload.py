"""Under pressure, feeds lose their recommendations, then their ranking, and only then are refused."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from enum import IntEnum
from time import monotonic

from feed_storage.errors import Exhausted

# Between probes, while nothing is shed.
PROBE_SECONDS = 0.1
# Each step needs this many more pages in the queue. A wait without them is a stall, which shedding doesn't mend.
_PAGES_A_STEP = 12
# Pages that are read from the store alone: how many at once, and how many may wait for that.
_FROM_STORE, _WAITING_FOR_STORE = 8, 256
_OVERLOADED = "the server is overloaded: try again shortly"


class Shed(IntEnum):
    NOTHING = 0
    RECOMMENDATIONS = 1
    RANKING = 2
    REQUESTS = 3


class Pressure:
    """Goes by how long a call now waits before it is handled.

    That queue is inside gRPC and can't be seen, so a server times calls of its own that do nothing. The number of
    pages under way says nothing of it: gRPC hands over one call at a time, however many are waiting.
    """

    def __init__(self, longest_wait: float) -> None:
        self.shed = Shed.NOTHING
        self._thresholds = (longest_wait / 4, longest_wait / 2, longest_wait)
        # When the probe that is in the queue was sent, and how many pages have come out ahead of it.
        self._sent: float | None = None
        self._ahead = self._on_store = 0
        self._has_pages = asyncio.Event()
        self._store = asyncio.Semaphore(_FROM_STORE)

    async def measure(self, probe: Callable[[], Awaitable[object]]) -> bool:
        """To be repeated. Returns whether that should be at once, because something is shed."""
        if self._has_pages.is_set() or self.shed:
            self._sent, self._ahead = monotonic(), 0
            self._has_pages.clear()
            try:
                await probe()
            finally:
                self.shed, self._sent = self._called_for(), None
        return bool(self.shed)

    async def measure_or_wait(self, probe: Callable[[], Awaitable[object]]) -> bool:
        """`measure`, except that an idle server sleeps until its next page."""
        if self._has_pages.is_set() or self.shed:
            return await self.measure(probe)
        await self._has_pages.wait()
        return False

    def admit(self) -> Shed:
        """What a page that begins now must do without. Raises `Exhausted` if it is refused."""
        self._has_pages.set()
        self._ahead += 1
        # A probe that is still waiting already tells how long the wait is at least.
        self.shed = max(self.shed, self._called_for())
        if self.shed is Shed.REQUESTS:
            raise Exhausted(_OVERLOADED)
        return self.shed

    @asynccontextmanager
    async def turn_at_store(self) -> AsyncIterator[None]:
        """For a page that is read from the store alone."""
        if self._on_store >= _FROM_STORE + _WAITING_FOR_STORE:
            raise Exhausted(_OVERLOADED)
        self._on_store += 1
        try:
            async with self._store:
                yield
        finally:
            self._on_store -= 1

    def _called_for(self) -> Shed:
        if self._sent is None or self._ahead < _PAGES_A_STEP:
            return Shed.NOTHING
        wait = monotonic() - self._sent
        return Shed(min(sum(wait > threshold for threshold in self._thresholds), self._ahead // _PAGES_A_STEP))

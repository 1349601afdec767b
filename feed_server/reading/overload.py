"""Under pressure, feeds lose their recommendations, then their ranking, and only then are refused."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from enum import IntEnum

from feed_storage.errors import Exhausted
from feed_storage.tasks import Tasks

_PROBE_SECONDS = 0.02
_PROBES = 100
# With fewer pages under way than this, nothing can be queueing, and no probe is sent.
_BUSY = 4
# Pages that are read from the store alone: how many at once, and how many may wait for that.
_FROM_STORE, _WAITING_FOR_STORE = 8, 256


class Shed(IntEnum):
    NOTHING = 0
    RECOMMENDATIONS = 1
    RANKING = 2
    REQUESTS = 3


class Pressure:
    """Goes by how long a call now waits before it is handled.

    That queue is inside gRPC and can't be seen, so a busy server times calls of its own that do nothing.
    """

    def __init__(self, longest_wait: float, tasks: Tasks) -> None:
        self.shed = Shed.NOTHING
        self.wait = 0.0
        self._thresholds, self._tasks = (longest_wait / 4, longest_wait / 2, longest_wait), tasks
        self._under_way = self._probing = self._on_store = 0
        self._busy = asyncio.Event()
        self._store = asyncio.Semaphore(_FROM_STORE)

    async def watch(self, probe: Callable[[], Awaitable[object]]) -> None:
        while True:
            await self._busy.wait()
            self._busy.clear()
            if self._probing < _PROBES:
                self._tasks.start(self._time(probe))
            await asyncio.sleep(_PROBE_SECONDS)

    @asynccontextmanager
    async def admit(self, *, from_store: bool) -> AsyncIterator[Shed]:
        if self.shed is Shed.REQUESTS or (from_store and self._on_store >= _FROM_STORE + _WAITING_FOR_STORE):
            raise Exhausted("the server is overloaded: try again shortly")
        self._under_way += 1
        self._on_store += from_store
        if self._under_way >= _BUSY:
            self._busy.set()
        try:
            if from_store:
                async with self._store:
                    yield self.shed
            else:
                yield self.shed
        finally:
            self._under_way -= 1
            self._on_store -= from_store

    async def _time(self, probe: Callable[[], Awaitable[object]]) -> None:
        loop = asyncio.get_running_loop()
        sent = loop.time()
        self._probing += 1
        try:
            await probe()
        finally:
            self._probing -= 1
            self.wait = loop.time() - sent
            self.shed = Shed(sum(self.wait > threshold for threshold in self._thresholds))
            if self.shed:
                # Probing goes on until the pressure has gone, whether or not pages are let in.
                self._busy.set()

"""How far delivery has come, as this process last read it from the store, twice a second."""

import asyncio

from feed_server.workers.delivery.sharing import Reading, SharedReadings
from feed_storage.records.clock import SECOND, Clock
from feed_storage.records.horizon import Horizon
from feed_storage.records.ids import NO_INTS, time_of
from feed_storage.store.contract import Outbox
from feed_storage.store.id_generator import IdGenerator

REFRESH_SECONDS = 0.5
_PROMISED_LAG = 5 * SECOND


class Progress:
    def __init__(self, outbox: Outbox, ids: IdGenerator, clock: Clock, shared: SharedReadings | None = None) -> None:
        self._outbox, self._ids, self._clock, self._shared = outbox, ids, clock, shared
        self.horizon = Horizon(1, NO_INTS, NO_INTS, authors_version=-1, feeds_version=0)
        self._waiting_since = clock()
        # Set by workers in this process, so that the watermark follows them closely.
        self.finished = asyncio.Event()
        # Set whenever a change is seen to be unfinished, so that workers need not poll the outbox themselves.
        self.wakes: list[asyncio.Event] = []

    @property
    def lag(self) -> int:
        """How long the oldest unfinished change has waited, in milliseconds. It also grows while refreshing fails."""
        return max(self._clock() - self._waiting_since, 0)

    @property
    def is_delayed(self) -> bool:
        return self.lag > _PROMISED_LAG

    async def refresh(self) -> None:
        # The order of these reads matters. A change that commits after the first read has an ID above `settled`. A
        # change that is finished without being fanned out has made its author a celebrity or undelivered before the
        # second, so the third read sees that. Either way, the watermark never passes a post that readers would miss.
        now, settled, oldest = await (self._shared.latest(self._read) if self._shared else self._read())
        authors_version, feeds_version = await self._outbox.versions()
        previous = self.horizon
        celebrities, undelivered = previous.celebrities, previous.undelivered
        if authors_version != previous.authors_version:
            celebrities, undelivered = await self._outbox.celebrities(), await self._outbox.undelivered_authors()
            undelivered.sort()
        watermark = max(previous.watermark, min(settled, oldest - 1) if oldest else settled)
        self.horizon = Horizon(watermark, celebrities, undelivered, authors_version, feeds_version)
        self._waiting_since = time_of(oldest) if oldest else now
        for wake in self.wakes if oldest else ():
            wake.set()

    async def _read(self) -> Reading:
        now, settled = self._clock(), await self._ids.settled()
        return Reading(now, settled, min((await self._outbox.pending(1)).tolist(), default=0))

"""Computes every built-in row again from the history, as a new edition.

Workers wait meanwhile, and then go on from the offsets at which the history ended. The rows in the store are the only
state, so memory is bounded. A rebuild that is cut short begins again.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from msgspec.structs import replace

from feature_store.arithmetic import Changes, Events, split
from feature_store.arithmetic.changes import joined
from feature_store.online.cache import RowCache
from feature_store.online.editions import Edition, change_edition
from feature_store.online.writing import MOST_CHANGES, write_rows
from feed_storage.activity.contract import Offsets
from feed_storage.errors import Conflict, Unavailable
from feed_storage.records.clock import SECOND, Clock
from feed_storage.store.contract import Store

if TYPE_CHECKING:
    from feed_storage.archive.history import HistoryReader

_LEASE_SECONDS = 15
# Splitting one gives up to 30 changes, and holds up the event loop.
_EVENTS_AT_ONCE = 16_000


@dataclass(frozen=True)
class Rebuilder:
    store: Store
    cache: RowCache
    # Opened only when it is needed, since that imports Arrow.
    history: Callable[[], "HistoryReader"]
    clock: Clock

    async def rebuild(
        self, instead_of: Edition | None = None, on_progress: Callable[[int], None] = lambda _: None
    ) -> int:
        """Returns how many events it folded. With `instead_of`, it does nothing unless that is still the edition."""

        def begun(old: Edition) -> Edition:
            return Edition(old.number + 1, is_built=False, lease=self._lease()) if instead_of in (None, old) else old

        # Beginning takes the features away from every server, so first make sure that they can be computed again.
        await self.history().check()
        old, edition = await change_edition(self.store, begun)
        if edition == old:
            return 0
        renewing = asyncio.create_task(self._keep_lease(edition))
        try:
            await self.cache.announce(edition)
            count, offsets = await self._fold_history(edition, on_progress)
        except asyncio.CancelledError:
            renewing.cancel()
            with suppress(Unavailable):
                await self._change(edition, lambda held: replace(held, lease=0))
            raise
        finally:
            renewing.cancel()
            await asyncio.wait([renewing])
        if not await self._change(edition, lambda _: Edition(edition.number, built_until=offsets)):
            raise Conflict("another rebuild of the features has begun, and takes the place of this one")
        await self.cache.announce(Edition(edition.number))
        return count

    async def _fold_history(self, edition: Edition, on_progress: Callable[[int], None]) -> tuple[int, Offsets]:
        held: list[Changes] = []
        count = 0

        async def write() -> None:
            # The count of events stands in for the offset, so that each write of a row has a higher version.
            changes = joined(held)
            held.clear()
            changes["offset"] = count - 1
            async for _ in write_rows(self.store, edition, changes, np.array([count])):
                pass
            on_progress(count)

        async with self.history().snapshot() as snapshot:
            async for batch in snapshot.scan(columns=Events._fields):
                for start in range(0, len(batch), _EVENTS_AT_ONCE):
                    events = Events.of_arrow(batch.slice(start, _EVENTS_AT_ONCE))
                    held.append(await asyncio.to_thread(split, events))
                    count += len(events.time)
                    if sum(map(len, held)) >= MOST_CHANGES:
                        await write()
            await write()
            return count, snapshot.offsets

    async def _keep_lease(self, edition: Edition) -> None:
        while True:
            await asyncio.sleep(_LEASE_SECONDS / 5)
            with suppress(Unavailable):
                await self._change(edition, lambda held: replace(held, lease=self._lease()))

    async def _change(self, edition: Edition, change: Callable[[Edition], Edition]) -> bool:
        """False if another edition has taken its place."""
        _, new = await change_edition(self.store, lambda held: change(held) if held.rank == edition.rank else held)
        return new.number == edition.number

    def _lease(self) -> int:
        return self.clock() + _LEASE_SECONDS * SECOND

"""Folds new activity into the built-in rows. Any number of processes may run it, and each event counts once."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from feature_store.arithmetic import Events, by_view, fold, split
from feature_store.online.cache import RowCache
from feature_store.online.rows import PROGRESS_KEY, SCHEMA, Progress, keys_of, read_stored, stamp
from feed_storage.errors import Unavailable
from feed_storage.records.activity import Activity
from feed_storage.redis.connection import RedisDown
from feed_storage.store.contract import Store

# Events for each commit, and for each turn of the event loop.
_BATCH, _SLICE = 4096, 256


class FeatureUpdater:
    def __init__(self, store: Store, cache: RowCache) -> None:
        self._history, self._stored, self._cache = store.history, store.feature_rows, cache
        self._has_owned_rows = False

    async def step(self) -> bool:
        """True while there is more to do."""
        progress = await self.progress()
        if progress.schema != SCHEMA:
            if self._has_owned_rows:
                # Two releases that each rebuilt the other's rows would never finish. The later to start wins.
                raise Unavailable("another release of homefeed has rebuilt the features: restart this process")
            await self._start_edition(progress)
            return True
        self._has_owned_rows = True
        self._cache.expect(progress)
        behind = False
        with suppress(RedisDown):
            behind = await self._mend_cache(progress)
        return await self._fold_batch(progress) or behind

    async def catch_up(self) -> None:
        while await self.step():
            pass

    async def start_rebuild(self) -> None:
        """Makes the next steps, in any process, compute every row again from the history."""
        while not await self._start_edition(await self.progress()):
            pass

    async def progress(self) -> Progress:
        return (await read_stored(self._stored))[0]

    async def _start_edition(self, progress: Progress) -> bool:
        return await self._commit([], [], progress, progress.next_edition())

    async def _fold_batch(self, progress: Progress) -> bool:
        events, position = await self._history.after(progress.position, _BATCH)
        if not events:
            return False
        numbers = await _touched(events)
        # Should another process commit meanwhile, these rows may be its own, and then our commit fails.
        current, stored = await read_stored(self._stored, keys_of(numbers))
        if current != progress:
            return True
        rows = progress.open(numbers, stored)
        changed: dict[str, dict[int, bytes]] = {view: {} for view in numbers}
        for start in range(0, len(events), _SLICE):
            await asyncio.sleep(0)
            for view, folded in fold(rows, events[start : start + _SLICE]).items():
                rows.setdefault(view, {}).update(folded)
                changed.setdefault(view, {}).update(folded)
        after = replace(progress, position=position, latest=max(progress.latest, *(event.time for event in events)))
        version = stamp(after.version)
        stamped = [version + row for folded in changed.values() for row in folded.values()]
        committed = await self._commit(keys_of(changed), stamped, progress, after)
        return not committed or len(events) == _BATCH

    async def _commit(self, keys: list[bytes], rows: list[bytes], before: Progress, after: Progress) -> bool:
        written = dict(zip(keys, rows, strict=True)) | {PROGRESS_KEY: after.pack()}
        if not await self._stored.advance(written, before.version, after.version):
            return False
        try:
            await self._cache.publish(keys, rows, before, after)
        except RedisDown:
            self._cache.expect(after)
        return True

    async def _mend_cache(self, progress: Progress) -> bool:
        """Sends Redis one batch of the changes that it missed. Returns True if more remain."""
        held = await self._cache.progress()
        if held is None or held.version >= progress.version:
            return False
        events, position = await self._history.after(held.position if held.edition == progress.edition else 0, _BATCH)
        keys = keys_of(await _touched(events))
        _, rows = await read_stored(self._stored, keys)
        await self._cache.publish(keys, rows, held, replace(progress, position=min(position, progress.position)))
        return position < progress.position


async def _touched(events: Sequence[Activity]) -> dict[str, set[int]]:
    numbers: dict[str, set[int]] = {}
    for start in range(0, len(events), _SLICE * 8):
        await asyncio.sleep(0)
        for view, changes in by_view(split(Events.of(events[start : start + _SLICE * 8]))):
            numbers.setdefault(view.name, set()).update(changes["number"].tolist())
    return numbers

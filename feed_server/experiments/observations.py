"""Reads an experiment's exposures, and what its viewers did, into columns of bounded size."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from feed_server.experiments.exposures import Exposure, exposure_log
from feed_server.experiments.state import Experiment
from feed_storage.blobs import Blobs
from feed_storage.records.activity import BUILT_IN, Activity
from feed_storage.records.clock import SECOND, Clock
from feed_storage.records.ids import Ints, among
from feed_storage.store.contract import Store

Rows = NDArray[np.void]

PAGE = np.dtype([(name, np.int64) for name in Exposure._fields])
EVENT = np.dtype([("viewer", np.int64), ("time", np.int64), ("action", np.int32), ("dwell_ms", np.int32)])

# Small enough that turning them into objects never holds up a page.
_HISTORY_ROWS = 1000
# A file may appear this long after the time in its name, by a slow write or another machine's clock.
_LATE_FILES = 30 * SECOND
_MOST_ACTIONS = 64


@dataclass(frozen=True)
class Sources:
    store: Store
    blobs: Blobs
    clock: Clock


async def _no_rest() -> None:
    pass


class Observations:
    """Above `most_rows` it halves the sample of viewers, by a hash that is independent of their variants."""

    def __init__(self, sources: Sources, experiment: Experiment, most_rows: float, only: Collection[str] = ()) -> None:
        self.pages: Rows = np.empty(0, PAGE)
        self.events: Rows = np.empty(0, EVENT)
        # The code of each action among the events.
        self.actions: dict[str, int] = {}
        self.halvings = 0
        self._sources, self._most_rows, self._only = sources, most_rows, only
        self._log = exposure_log(sources.blobs, experiment.number)
        self._position, self._since = experiment.history_position, 0
        self._viewers: Ints = np.empty(0, np.int64)
        self._new_pages: list[Rows] = []
        self._new_events: list[Rows] = []
        self._new_rows = 0

    async def update(self, position: int, rest: Callable[[], Awaitable[None]] = _no_rest) -> None:
        """Reads on, in the history as far as `position`. Only events of viewers known to be exposed are kept."""
        began = self._sources.clock()
        async for table in self._log.read(self._since):
            await self._add(self._new_pages, await asyncio.to_thread(_pages, table))
            await rest()
        self._since = began - _LATE_FILES
        await asyncio.to_thread(self._compact)
        while self._position < position:
            limit = min(_HISTORY_ROWS, position - self._position)
            activity, self._position = await self._sources.store.history.after(self._position, limit)
            if not activity:
                break
            await self._add(self._new_events, self._events(activity))
            await rest()
        await asyncio.to_thread(self._compact)

    def _events(self, activity: Sequence[Activity]) -> Rows:
        codes = self.actions
        for action in {row.action for row in activity if row.actor}.difference(codes):
            if action in (self._only or BUILT_IN) or (not self._only and len(codes) < _MOST_ACTIONS):
                codes[action] = len(codes)
        rows = [(row.actor, row.time, codes[row.action], row.dwell_ms) for row in activity if row.action in codes]
        events = np.array(rows, EVENT)
        return events[among(events["viewer"], self._viewers)]

    async def _add(self, parts: list[Rows], rows: Rows) -> None:
        parts.append(rows)
        self._new_rows += len(rows)
        if self._new_rows > self._most_rows / 2:
            await asyncio.to_thread(self._compact)

    def _compact(self) -> None:
        if not self._new_rows:
            self._new_pages, self._new_events = [], []
            return
        pages, events = np.concatenate([self.pages, *self._new_pages]), np.concatenate([self.events, *self._new_events])
        pages = pages[np.unique(pages["id"], return_index=True)[1]]
        while len(pages := self._sampled(pages)) + len(events := self._sampled(events)) > self._most_rows:
            self.halvings += 1
        self.pages, self.events, self._viewers = pages, events, np.unique(pages["viewer"])
        self._new_pages, self._new_events, self._new_rows = [], [], 0

    def _sampled(self, rows: Rows) -> Rows:
        hashes = rows["viewer"].astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
        return rows[hashes <= np.uint64((2**64 - 1) >> self.halvings)]


def _pages(table: pa.Table) -> Rows:
    pages = np.empty(len(table), PAGE)
    for name in Exposure._fields:
        pages[name] = table[name].to_numpy()
    return pages

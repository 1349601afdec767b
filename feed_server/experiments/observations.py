"""An experiment's exposures, and what viewers did, in columns of bounded size."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from feed_server.experiments.exposures import PAGE, Rows, read_pages
from feed_server.experiments.sources import Sources
from feed_server.experiments.state import Experiment
from feed_storage.records.activity import BUILT_IN
from feed_storage.records.ids import MAX_ID, among

EVENT = np.dtype([("viewer", np.int64), ("time", np.int64), ("action", np.int32), ("dwell_ms", np.int32)])

_MOST_ACTIONS = 64


@dataclass(frozen=True)
class Observations:
    pages: Rows = field(default_factory=lambda: np.empty(0, PAGE))
    events: Rows = field(default_factory=lambda: np.empty(0, EVENT))
    # The code of each action among the events.
    actions: dict[str, int] = field(default_factory=dict)
    # How often the sample of viewers has been halved, by a hash that is independent of their variants.
    halvings: int = 0

    def extended(self, pages: list[Rows], events: list[Rows], most_rows: float) -> "Observations":
        """With these rows too, each page once, and halved until there are no more than `most_rows`."""
        all_pages, all_events = np.concatenate([self.pages, *pages]), np.concatenate([self.events, *events])
        all_pages, halvings = all_pages[np.unique(all_pages["id"], return_index=True)[1]], self.halvings
        while True:
            all_pages, all_events = sampled(all_pages, halvings), sampled(all_events, halvings)
            if len(all_pages) + len(all_events) <= most_rows:
                return Observations(all_pages, all_events, self.actions, halvings)
            halvings += 1


def viewer_hashes(rows: Rows) -> NDArray[np.uint64]:
    return rows["viewer"].astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)


def sampled(rows: Rows, halvings: int) -> Rows:
    return rows[viewer_hashes(rows) <= np.uint64((2**64 - 1) >> halvings)]


async def read_sample(sources: Sources, experiment: Experiment, most_rows: int) -> Observations:
    """Only the events of exposed viewers are kept."""
    seen, new, count = Observations(), list[Rows](), 0
    async for pages in read_pages(sources, experiment.number):
        new.append(pages := sampled(pages, seen.halvings))
        if (count := count + len(pages)) > most_rows / 2:
            seen, new, count = await asyncio.to_thread(seen.extended, new, [], most_rows), [], 0
    seen, new, count = await asyncio.to_thread(seen.extended, new, [], most_rows), [], 0
    viewers = await asyncio.to_thread(np.unique, seen.pages["viewer"])
    async for events in read_events(sources, experiment, int(seen.pages["time"].min(initial=MAX_ID)), seen.actions):
        events = sampled(events, seen.halvings)
        new.append(events := events[among(events["viewer"], viewers)])
        if (count := count + len(events)) > most_rows / 2:
            seen, new, count = await asyncio.to_thread(seen.extended, [], new, most_rows), [], 0
    return await asyncio.to_thread(seen.extended, [], new, most_rows)


async def read_events(
    sources: Sources, experiment: Experiment, first_exposure: int, actions: dict[str, int]
) -> AsyncIterator[Rows]:
    """Everyone's events while the experiment ran. Adds a code to `actions` for each action that it meets."""
    # A server's clock may be behind the one that started the experiment.
    since, until = min(experiment.started, first_exposure), experiment.ended or MAX_ID
    async for batch in sources.history.scan(since, until, columns=("actor", "time", "action", "dwell_ms")):
        yield await asyncio.to_thread(_events, batch, actions)


def _events(batch: pa.RecordBatch, codes: dict[str, int]) -> Rows:
    for action in pc.unique(batch["action"]).to_pylist():
        if action in BUILT_IN or len(codes) < _MOST_ACTIONS:
            codes.setdefault(action, len(codes))
    events = np.empty(len(batch), EVENT)
    events["viewer"], events["time"], events["dwell_ms"] = batch["actor"], batch["time"], batch["dwell_ms"]
    events["action"] = pc.index_in(batch["action"], pa.array(list(codes), pa.string())).fill_null(-1)
    return events[events["action"] >= 0]

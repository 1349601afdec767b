"""Files the exposures of a worker's partitions, and keeps what guardrails need of each: exposures and hides."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from msgspec import msgpack

from feed_server.experiments.exposures import PAGE, Rows, file_pages, pages_in
from feed_server.experiments.observations import EVENT, Observations
from feed_server.experiments.sources import Sources
from feed_server.experiments.state import Experiment, ExperimentRecords
from feed_storage.activity.contract import Batch
from feed_storage.records.activity import HIDE
from feed_storage.records.clock import MINUTE, SECOND
from feed_storage.store.erasures import ErasureRecords, deleted_among

# The partitions share the first number of an experiment's rows, and each has at least the second.
MOST_ROWS, _MOST_ROWS_OF_A_PARTITION = 300_000, 10_000
# Rankers load a pinned version when it is first asked for, and the fallbacks meanwhile say nothing about it.
_LOADING = 2 * SECOND
# A hide may reach the log before its viewer's first exposure does, and is kept this long in case.
_LATE_EXPOSURES = 2 * MINUTE
_MOST_UNFILED = 100_000
_ACTIONS = {HIDE: 0}
# By experiment: the pages, the hides and the halvings.
_CHECKPOINT = msgpack.Decoder(dict[int, tuple[bytes, bytes, int]])


class _Sample:
    """Of one experiment in one partition. New rows are sorted in only now and then, since that reads all of them."""

    def __init__(self, seen: Observations, most_rows: int) -> None:
        self.seen, self._most_rows = seen, most_rows
        self._new: list[tuple[Rows, Rows]] = []
        self._new_rows = 0

    def add(self, pages: Rows, hides: Rows) -> None:
        self._new.append((pages, hides))
        self._new_rows += len(pages) + len(hides)

    @property
    def has_new_rows(self) -> bool:
        return bool(self._new)

    @property
    def is_due(self) -> bool:
        return self._new_rows > self._most_rows / 4

    def compact(self) -> None:
        if self._new:
            pages = np.concatenate([self.seen.pages, *(pages for pages, _ in self._new)])
            hides = np.concatenate([self.seen.events, *(hides for _, hides in self._new)])
            may_wait = hides["time"] > pages["time"].max(initial=hides["time"].max(initial=0)) - _LATE_EXPOSURES
            hides = hides[may_wait | np.isin(hides["viewer"], pages["viewer"])]
            empty = Observations(actions=_ACTIONS, halvings=self.seen.halvings)
            self.seen, self._new, self._new_rows = empty.extended([pages], [hides], self._most_rows), [], 0

    def forget(self, viewers: Collection[int]) -> bool:
        """Returns whether it had any of them."""
        self.compact()
        old, listed = self.seen, list(viewers)
        pages, events = (rows[~np.isin(rows["viewer"], listed)] for rows in (old.pages, old.events))
        if len(pages) + len(events) < len(old.pages) + len(old.events):
            self.seen = replace(old, pages=pages, events=events)
        return self.seen is not old


class ExperimentWatch:
    """A `BatchHandler`."""

    name = "guardrails"

    def __init__(self, sources: Sources) -> None:
        self._sources, self._records = sources, ExperimentRecords(sources.store.documents)
        self._erasures, self.partitions = ErasureRecords(sources.store.documents), 1
        # By partition and experiment.
        self._samples: dict[int, dict[int, _Sample]] = {}
        self._unsaved: set[int] = set()
        self._unfiled: list[dict[int, Rows]] = []
        # Samples are compacted on a thread, and guardrails read them from another task.
        self._lock = asyncio.Lock()

    @property
    def held(self) -> list[int]:
        return list(self._samples)

    async def open(self, partition: int, partitions: int, checkpoint: bytes | None) -> None:
        self.partitions, samples = partitions, {}
        for number, (pages, hides, halvings) in (_CHECKPOINT.decode(checkpoint) if checkpoint else {}).items():
            seen = Observations(np.frombuffer(pages, PAGE), np.frombuffer(hides, EVENT), _ACTIONS, halvings)
            samples[number] = self._sample(seen)
            viewers = np.union1d(seen.pages["viewer"], seen.events["viewer"]).tolist()
            if samples[number].forget(await deleted_among(self._sources.store, viewers)):
                self._unsaved.add(partition)
        self._samples[partition] = samples

    def drop(self, partition: int) -> None:
        self._samples.pop(partition, None)

    async def take(self, batches: Sequence[Batch]) -> None:
        found = await pages_in(self._sources, batches)
        hides = [[row for row in batch.actions if row.action == HIDE] for batch in batches]
        if not (any(found) or any(hides)):
            return
        if sum(len(pages) for each in self._unfiled for pages in each.values()) > _MOST_UNFILED:
            await self.file()
        running = (await self._records.state()).running
        deleted = await deleted_among(self._sources.store, {row.actor for rows in hides for row in rows if running})
        self._unfiled += filter(None, found)
        async with self._lock:
            for batch, pages, rows in zip(batches, found, hides, strict=True):
                events = np.array([(row.actor, row.time, 0, 0) for row in rows if row.actor not in deleted], EVENT)
                for experiment in running:
                    if experiment.number in pages or len(events):
                        await self._add(batch.partition, experiment, pages.get(experiment.number), events)

    async def file(self) -> None:
        """Writes the exposures that were taken since the last call, in one file for each experiment."""
        if self._unfiled:
            await file_pages(self._sources, self._unfiled)
            self._unfiled = []

    async def checkpoint(self, partition: int) -> bytes | None:
        await self.file()
        samples = self._samples[partition]
        if partition not in self._unsaved:
            return None
        self._unsaved.remove(partition)
        async with self._lock:
            seen = {number: await _compacted(sample) for number, sample in samples.items()}
        return msgpack.encode({n: (its.pages.tobytes(), its.events.tobytes(), its.halvings) for n, its in seen.items()})

    async def observations(self, experiment: int) -> dict[int, Observations]:
        """By partition. Each is the same object for as long as nothing changes."""
        async with self._lock:
            return {
                partition: await _compacted(samples[experiment])
                for partition, samples in list(self._samples.items())
                if experiment in samples
            }

    async def running(self) -> list[Experiment]:
        """Also forgets the experiments that have ended, and the accounts that are being erased."""
        async with self._lock:
            running = (await self._records.state()).running
            leaving = set(await self._erasures.waiting() if any(self._samples.values()) else ())
            for partition, samples in list(self._samples.items()):
                for number in list(samples):
                    if number not in {each.number for each in running}:
                        del samples[number]
                        self._unsaved.add(partition)
                    elif await _forgets(samples[number], leaving):
                        self._unsaved.add(partition)
        return running

    async def _add(self, partition: int, experiment: Experiment, pages: Rows | None, hides: Rows) -> None:
        pages = np.empty(0, PAGE) if pages is None else pages.copy()
        pages["fell_back"][pages["time"] < experiment.started + _LOADING] = 0
        sample = self._samples[partition].setdefault(experiment.number, self._sample(Observations(actions=_ACTIONS)))
        sample.add(pages, hides)
        self._unsaved.add(partition)
        if sample.is_due:
            await _compacted(sample)

    def _sample(self, seen: Observations) -> _Sample:
        return _Sample(seen, max(MOST_ROWS // self.partitions, _MOST_ROWS_OF_A_PARTITION))


async def _compacted(sample: _Sample) -> Observations:
    if sample.has_new_rows:
        await asyncio.to_thread(sample.compact)
    return sample.seen


async def _forgets(sample: _Sample, viewers: Collection[int]) -> bool:
    return await asyncio.to_thread(sample.forget, viewers) if viewers else False

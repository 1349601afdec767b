"""Reads the activity log as changes to rows, each from the partition that its row belongs to.

The log's partitions go by actor, but one event changes rows of several owners. So with more than one partition, a
worker sums the changes of the events that it reads, and forwards them to a second topic, whose partitions go by row.
That and its commit are one transaction. With one partition there is nothing to sort out.
"""

import asyncio
import struct
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import NamedTuple
from zlib import crc32

import numpy as np
import structlog

from feature_store.arithmetic import Changes, Events, split, summed
from feature_store.arithmetic.changes import CHANGE, NO_CHANGES, joined
from feature_store.online.editions import Edition
from feature_store.online.writing import partition_of
from feed_storage.activity.contract import FEATURES, ActivityLog, Batch, Member, Offsets, RawBatch
from feed_storage.store.contract import Store
from feed_storage.store.erasures import deleted_among

# In one read. A record is up to a page's impressions, and a message up to `_CHANGES_IN_A_MESSAGE`.
_RECORDS, _MESSAGES = 4000, 250
_CHANGES_IN_A_MESSAGE = 4000
# A message is a checksum of the rest, the number of the edition, and then changes.
_HEADER = struct.Struct("<II")

log = structlog.get_logger()


class ChangeBatch(NamedTuple):
    """The changes in one partition of rows, from offset `start` up to, but without, `end`."""

    partition: int
    start: int
    end: int
    changes: Changes


async def committed(activity: ActivityLog) -> Offsets:
    """For each partition of rows, the offset below which every change is in the store."""
    return await (activity.rows.committed() if activity.rows else activity.committed(FEATURES))


class ChangeReader:
    """One member of the workers' group, for one edition."""

    def __init__(self, store: Store, activity: ActivityLog, edition: Edition) -> None:
        self._store, self._edition, self._partitions = store, edition, activity.partitions
        self._splitter = activity.rows.splitter() if activity.rows else None
        self._of_rows = activity.rows.consumer() if activity.rows else None
        self._of_events = self._splitter or activity.consumer(FEATURES)
        self._last = self._of_rows or self._of_events

    @property
    def partitions(self) -> Collection[int]:
        """Of rows."""
        return self._last.partitions

    async def read(self, confirm_edition: Callable[[], Awaitable[None]]) -> tuple[list[ChangeBatch], bool]:
        """Returns what is new, and whether there may be more at once. After a failure, it reads the same again.

        `confirm_edition` raises if a rebuild has begun. Asking after the read means that a rebuild, which begins and
        then takes the log's ends, has every event that was folded for the edition before.
        """
        messages = await self._of_rows.read(_MESSAGES) if self._of_rows else []
        async with _rewinding(self._last, messages):
            batches = await self._of_events.read(_RECORDS)
            async with _rewinding(self._of_events, batches):
                await confirm_edition()
                await self._set_aside_unreadable(messages)
                found = [ChangeBatch(each.partition, each.start, each.end, await self._split(each)) for each in batches]
                values = list(self._packed(summed(joined(each.changes for each in found)))) if self._splitter else []
            if self._splitter and batches:
                # This rewinds by itself. Only it can tell whether a transaction that failed was committed after all.
                await self._splitter.forward(values, {each.partition: each.end for each in batches})
        if self._of_rows:
            found = [ChangeBatch(each.partition, each.start, each.end, self._unpacked(each)) for each in messages]
        return found, _count(batches) >= _RECORDS or _count(messages) >= _MESSAGES

    async def commit(self, offsets: Mapping[int, int]) -> None:
        await self._last.commit(offsets)

    async def close(self) -> None:
        await asyncio.gather(*(member.close() for member in {self._of_events, self._last}))

    async def _split(self, batch: Batch) -> Changes:
        events = Events.of_batch(batch.since(self._edition.built_until.get(batch.partition, 0)))
        if gone := await deleted_among(self._store, {record.actor for record in batch.records}):
            events = events.where(~np.isin(events.actor, list(gone)))
        return split(events)

    def _packed(self, changes: Changes) -> Iterator[tuple[int, bytes]]:
        partitions, edition = partition_of(changes["number"], self._partitions), self._edition.number
        changes, end = changes.take(partitions.argsort(kind="stable")), 0
        for partition, count in enumerate(np.bincount(partitions).tolist()):
            start, end = end, end + count
            for first in range(start, end, _CHANGES_IN_A_MESSAGE):
                body = changes[first : min(first + _CHANGES_IN_A_MESSAGE, end)].tobytes()
                yield partition, _HEADER.pack(crc32(body, edition), edition) + body

    async def _set_aside_unreadable(self, messages: Sequence[RawBatch]) -> None:
        for batch in messages:
            values = zip(batch.offsets, batch.values, strict=True)
            if self._of_rows and (unreadable := {at: value for at, value in values if _edition_of(value) is None}):
                log.error("skipped unreadable changes: run `homefeed features rebuild`", partition=batch.partition)
                await self._of_rows.set_aside(batch.partition, unreadable)

    def _unpacked(self, batch: RawBatch) -> Changes:
        bodies, offsets = [], []
        for offset, value in zip(batch.offsets, batch.values, strict=True):
            if _edition_of(value) == self._edition.number:
                bodies.append(value[_HEADER.size :])
                offsets.append(offset)
        if not bodies:
            return NO_CHANGES
        changes = np.frombuffer(bytearray().join(bodies), CHANGE)
        changes["offset"] = np.repeat(offsets, [len(body) // CHANGE.itemsize for body in bodies])
        return changes


def _edition_of(message: bytes) -> int | None:
    """None if it can't be read."""
    if len(message) <= _HEADER.size:
        return None
    checksum, edition = _HEADER.unpack_from(message)
    return int(edition) if checksum == crc32(memoryview(message)[_HEADER.size :], edition) else None


def _count(batches: Sequence[Batch | RawBatch]) -> int:
    return sum(len(each.offsets) for each in batches)


@asynccontextmanager
async def _rewinding(member: Member, batches: Sequence[Batch | RawBatch]) -> AsyncIterator[None]:
    try:
        yield
    except Exception:
        if batches:
            await member.seek({each.partition: each.start for each in batches})
        raise

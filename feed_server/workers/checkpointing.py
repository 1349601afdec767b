"""Feeds a worker's partitions of the activity log to work that keeps its state in memory.

Each handler's state of a partition is saved as the blob `checkpoints/<handler>/<partition>/<offset>`, and the
group's offset is committed only after that. So whoever takes the partition over loads the checkpoint, skips the records
below its offset, and counts each of the others once.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from feed_storage.activity.contract import ActivityLog, Batch, Consumer, Offsets
from feed_storage.blobs import Blobs
from feed_storage.records.clock import SECOND, Clock

CHECKPOINT_PERIOD = 20 * SECOND
# Few enough that taking them never holds up a page.
_RECORDS = 1000


class BatchHandler(Protocol):
    name: str

    async def open(self, partition: int, partitions: int, checkpoint: bytes | None) -> None:
        """The worker has gained one of so many partitions."""

    def drop(self, partition: int) -> None:
        """The worker has lost it, or failed to open it."""

    async def take(self, batches: Sequence[Batch]) -> None:
        """If it fails, it must have counted none of them."""

    async def checkpoint(self, partition: int) -> bytes | None:
        """None if there is nothing to keep that the last call didn't give."""


@dataclass
class _Progress:
    """Of one partition."""

    # By handler, the offset below which it has counted everything.
    counted: dict[str, int]
    # By handler, a checkpoint that could not be written yet, and its offset.
    unwritten: dict[str, tuple[bytes, int]]
    # The offset below which all handlers have taken everything, once a batch has been read.
    taken: int | None = None
    committed: int | None = None


class CheckpointedConsumer:
    def __init__(
        self, log: ActivityLog, consumer: Consumer, blobs: Blobs, clock: Clock, *handlers: BatchHandler
    ) -> None:
        self._log, self._blobs, self._clock, self._handlers = log, blobs, clock, handlers
        self._consumer = consumer
        self._held: dict[int, _Progress] = {}
        self._saved_at = clock()

    async def step(self) -> bool:
        """True if there may be more to read at once."""
        batches = await self._consumer.read(_RECORDS)
        try:
            await self._rebalance(batches)
            for handler in self._handlers if batches else ():
                await self._feed(handler, batches)
        except Exception:
            await self._consumer.seek({batch.partition: batch.start for batch in batches})
            raise
        for batch in batches:
            self._held[batch.partition].taken = batch.end
        if abs(self._clock() - self._saved_at) >= CHECKPOINT_PERIOD:
            await self.save()
        return sum(batch.end - batch.start for batch in batches) >= _RECORDS

    async def save(self) -> None:
        self._saved_at = self._clock()
        for partition, progress in self._held.items():
            for handler in self._handlers:
                if (checkpoint := await handler.checkpoint(partition)) is not None:
                    progress.unwritten[handler.name] = checkpoint, progress.counted[handler.name]
                if handler.name in progress.unwritten:
                    await self._write(_folder(handler, partition), *progress.unwritten[handler.name])
                    del progress.unwritten[handler.name]
        moved = {number: each.taken for number, each in self._held.items() if each.taken not in (None, each.committed)}
        if moved:
            await self._consumer.commit({number: offset or 0 for number, offset in moved.items()})
            for number, offset in moved.items():
                self._held[number].committed = offset

    async def _feed(self, handler: BatchHandler, batches: Sequence[Batch]) -> None:
        await handler.take([batch.since(self._held[batch.partition].counted[handler.name]) for batch in batches])
        for batch in batches:
            counted = self._held[batch.partition].counted
            counted[handler.name] = max(counted[handler.name], batch.end)

    async def _rebalance(self, batches: Sequence[Batch]) -> None:
        owned, starts = set(self._consumer.partitions), {batch.partition: batch.start for batch in batches}
        for partition, progress in list(self._held.items()):
            # Unless a batch starts where the last one ended, another worker may have had the partition in between.
            if partition not in owned or starts.get(partition, progress.taken) != progress.taken:
                del self._held[partition]
                self._drop(partition)
        if gained := sorted(owned - self._held.keys()):
            ends = await self._log.ends()
            for partition in gained:
                try:
                    counted = {each.name: await self._open(each, partition, ends) for each in self._handlers}
                except Exception:
                    self._drop(partition)
                    raise
                self._held[partition] = _Progress(counted, {})

    def _drop(self, partition: int) -> None:
        for handler in self._handlers:
            handler.drop(partition)

    async def _open(self, handler: BatchHandler, partition: int, ends: Offsets) -> int:
        """Returns the offset below which it has counted everything."""
        checkpoint, offset = await self._read(folder := _folder(handler, partition))
        # The ends are read again, since the last worker may have saved after they were read.
        if offset > ends[partition] and offset > (await self._log.ends())[partition]:
            # It is that of another store, which had this data directory or bucket before.
            await self._blobs.clear(folder)
            checkpoint, offset = None, 0
        await handler.open(partition, self._log.partitions, checkpoint)
        return offset

    async def _read(self, folder: str) -> tuple[bytes | None, int]:
        """The one with the highest offset, so a worker that has lost the partition can't put an older one back."""
        while keys := await self._blobs.list(folder):
            if (checkpoint := await self._blobs.get(keys[-1])) is not None:
                return checkpoint, int(keys[-1].removeprefix(folder))
        return None, 0

    async def _write(self, folder: str, checkpoint: bytes, offset: int) -> None:
        await self._blobs.put(f"{folder}{offset:020d}", checkpoint)
        await self._blobs.drop_drafts(folder)
        for older in (await self._blobs.list(folder))[:-1]:
            await self._blobs.delete(older)


def _folder(handler: BatchHandler, partition: int) -> str:
    return f"checkpoints/{handler.name}/{partition}/"

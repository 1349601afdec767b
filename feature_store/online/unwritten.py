"""The changes that a worker has read and not yet committed.

Every write of a row costs the store a write, and each server a read. Impressions are most of all events, and one more
says little. So a row that only they have changed waits for the next flush, and any other is urgent.
"""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from feature_store.arithmetic import Changes
from feature_store.arithmetic.changes import NO_CHANGES, is_of_impression, joined
from feature_store.online.change_reader import ChangeBatch
from feature_store.online.writing import MOST_CHANGES, hash_of
from feed_storage.activity.contract import Offsets
from feed_storage.records.ids import Ints

# Rows are told apart by this many bits of their hash. One that shares them with an urgent row is only written early.
_BITS = 18
# Urgent changes pile up only in a worker that is behind, as after an import, and gain less from being written together.
_MOST_URGENT = 200_000


@dataclass
class _Partition:
    end: int
    # Each batch's changes, and the short hash of each change's row.
    batches: list[tuple[Changes, Ints]] = field(default_factory=list)
    urgent: list[Ints] = field(default_factory=list)
    has_impressions: bool = False


class Unwritten:
    def __init__(self) -> None:
        self._partitions: dict[int, _Partition] = {}

    @property
    def ends(self) -> Offsets:
        return {number: partition.end for number, partition in self._partitions.items()}

    @property
    def is_full(self) -> bool:
        held = self._partitions.values()
        count = sum(len(changes) for partition in held for changes, _ in partition.batches)
        return (
            count >= MOST_CHANGES or sum(len(each) for partition in held for each in partition.urgent) >= _MOST_URGENT
        )

    @property
    def has_impressions(self) -> bool:
        return any(partition.has_impressions for partition in self._partitions.values())

    def add(self, batch: ChangeBatch) -> None:
        partition = self._partitions.get(batch.partition)
        if not partition or partition.end != batch.start:
            # Another worker had the partition meanwhile, and reading has begun again at the committed offset.
            partition = self._partitions[batch.partition] = _Partition(batch.start)
        partition.end = batch.end
        hashes, can_wait = hash_of(batch.changes["number"]) >> (24 - _BITS), is_of_impression(batch.changes)
        partition.batches.append((batch.changes, hashes))
        partition.has_impressions |= bool(can_wait.any())
        if not can_wait.all():
            partition.urgent.append(hashes[~can_wait])

    def keep_only(self, partitions: Collection[int]) -> None:
        self._partitions = {number: each for number, each in self._partitions.items() if number in partitions}

    def all(self) -> Changes:
        return joined(changes for partition in self._partitions.values() for changes, _ in partition.batches)

    def of_urgent_rows(self) -> Changes:
        """All their changes. Those that were written before stay here until the flush, and rows skip them."""
        if not (partitions := [partition for partition in self._partitions.values() if partition.urgent]):
            return NO_CHANGES
        is_urgent = np.zeros(1 << _BITS, np.bool_)
        is_urgent[np.concatenate([hashes for partition in partitions for hashes in partition.urgent])] = True
        return joined(
            changes.compress(is_urgent.take(hashes)) for each in partitions for changes, hashes in each.batches
        )

    def urgent_rows_were_written(self) -> None:
        for partition in self._partitions.values():
            partition.urgent.clear()

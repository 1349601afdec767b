"""What an activity log must do.

The log has partitions, and all records of one actor are in the same one, in the order in which they arrived. Each
record has an offset in its partition, which never changes. Offsets rise, and may have gaps.

Events that must not be lost are given to the store, which brings them to the log. A log that can't be reached raises
`Unavailable`.
"""

from bisect import bisect_left
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

from feed_storage.errors import Conflict
from feed_storage.records.activity import IMPRESSION, Activity
from feed_storage.records.impressions import ImpressionRows, Impressions, impression_rows
from feed_storage.records.log_records import LogRecord
from feed_storage.tasks import Tasks

# For each partition, the offset of the next record to read or write. A partition that is left out is at 0.
Offsets = dict[int, int]

FEATURES = "features"
ARCHIVE = "archive"
# Trends, warming and guardrails.
UPKEEP = "upkeep"
# The consumer groups that workers run. A record stays in the log until all of them have passed it.
GROUPS = (FEATURES, ARCHIVE, UPKEEP)


class Trimmed(Conflict):
    """Some of the records that were asked for have left the log. They are in the archive, unless they expired."""


@dataclass(frozen=True)
class Batch:
    """All readable records of one partition from offset `start` up to, but without, `end`. There may be none."""

    partition: int
    start: int
    end: int
    records: Sequence[LogRecord]
    # The offset of each record.
    offsets: Sequence[int]

    @cached_property
    def impressions(self) -> ImpressionRows:
        """Every impression, as columns: `time`, `actor`, `post`, `author`, `root` and `parent_author`."""
        pages = [record for record in self.records if isinstance(record, Impressions)]
        singles = (record for record in self.records if isinstance(record, Activity) and record.action == IMPRESSION)
        return impression_rows(pages, singles)

    @cached_property
    def actions(self) -> list[Activity]:
        """Every other event, in order."""
        return [record for record in self.records if isinstance(record, Activity) and record.action != IMPRESSION]

    def since(self, offset: int) -> "Batch":
        """Without the records below the offset, for a consumer that has already counted those."""
        first, start = bisect_left(self.offsets, offset), min(max(offset, self.start), self.end)
        return Batch(self.partition, start, self.end, self.records[first:], self.offsets[first:])


class Lag(NamedTuple):
    """How far a group has come. Both are sums of offsets over the partitions, and only rise."""

    written: int
    committed: int

    @property
    def records(self) -> int:
        return max(self.written - self.committed, 0)


class Member(Protocol):
    """One member of a group. The members share out the partitions, and take over those of a member that dies.

    A member begins a partition at the group's committed offset, so it gets each record at least once. One that stores
    offsets together with its results, and skips what it has counted, counts each exactly once.
    """

    @property
    def partitions(self) -> Collection[int]:
        """Those that this member holds, as of the last `read`.

        If it lost one and got it back between two reads, the next batch doesn't start where the last one ended.
        """

    async def seek(self, offsets: Mapping[int, int]) -> None:
        """The next read of these partitions starts there, or at the oldest record that is left."""

    async def commit(self, offsets: Mapping[int, int]) -> None:
        """The group needs no record below these again. Ignores partitions that this member doesn't hold."""

    async def close(self) -> None:
        """Leaves the group, and commits nothing."""


class Consumer(Member, Protocol):
    async def read(self, limit: int) -> list[Batch]:
        """The next records, at most `limit` in all, in at most one batch for each partition.

        It doesn't wait for more: with nothing new it returns no batch, and costs next to nothing. Joining the group
        may take several reads. A record that can't be read is set aside, and leaves a gap.
        """


class RawBatch(NamedTuple):
    """As `Batch`, with values that the log doesn't decode."""

    partition: int
    start: int
    end: int
    values: list[bytes]
    offsets: list[int]


class RawConsumer(Member, Protocol):
    async def read(self, limit: int) -> list[RawBatch]:
        """As `Consumer.read`."""

    async def set_aside(self, partition: int, values: dict[int, bytes]) -> None:
        """Keeps and counts values, by offset, that turned out to be unreadable."""


class Splitter(Consumer, Protocol):
    async def forward(self, values: Sequence[tuple[int, bytes]], offsets: Mapping[int, int]) -> None:
        """Appends each value, of up to 900 kB, to its partition of the rows, and commits the offsets: all or nothing.

        After a failure, reading goes on from the committed offsets.
        """


class RowTopic(Protocol):
    """Carries changes of features from the workers that read the events to the workers that own the rows.

    It has as many partitions as the log.
    """

    def splitter(self) -> Splitter:
        """A new member of the group `FEATURES`, which reads the log."""

    def consumer(self) -> RawConsumer:
        """A new member of the one group that reads what was forwarded."""

    async def ends(self) -> Offsets: ...

    async def committed(self) -> Offsets: ...


class ActivityLog(Protocol):
    @property
    def partitions(self) -> int:
        """They are numbered from 0. It never changes, so it is known while the log can't be reached."""

    @property
    def rows(self) -> RowTopic | None:
        """None if the log has one partition, whose one consumer can fold every row itself."""

    def start(self, tasks: Tasks) -> None:
        """Starts the log's own background work, such as trimming. Every worker does."""

    async def append(self, records: Sequence[LogRecord]) -> None:
        """For records that the store doesn't hold. They become readable, and their posts seen, within moments.

        For a day, a record with a known key is dropped, and so is an impression with a known short key.
        """

    async def settle(self) -> None:
        """Returns once `ends` covers all that the store or the log has acknowledged, even if no worker runs."""

    def consumer(self, group: str) -> Consumer:
        """A new member. A new group begins with the oldest records that are left."""

    async def starts(self) -> Offsets:
        """Of every partition, the offset below which all records have been trimmed or have expired."""

    async def ends(self) -> Offsets:
        """Of every partition, the offset after its last readable record."""

    async def committed(self, group: str) -> Offsets: ...

    def read_range(self, start: Mapping[int, int], end: Mapping[int, int]) -> AsyncIterator[Batch]:
        """The records between the offsets, in batches of bounded size, without a group. May raise `Trimmed`."""

    async def trim(self) -> bool:
        """Drops records that all `GROUPS` have passed. True if there are more to drop."""

    async def lags(self) -> dict[str, Lag]:
        """Of each of the `GROUPS`, and of any group that the log runs for itself."""

    async def unsent_for(self) -> int:
        """How many milliseconds the oldest event has waited in the store for the log. It asks only the store."""

    async def set_aside(self) -> int:
        """How many records could not be read."""

    async def expired(self) -> int:
        """How many records left the log before a group had read them."""

    async def close(self) -> None:
        """Also closes its consumers."""

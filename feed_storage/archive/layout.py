"""Which events share a file. A day has files of its own, unless it is over and had too few events to be worth one."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa

from feed_storage.archive.events import ints
from feed_storage.archive.parquet import ArchiveFile
from feed_storage.records.clock import DAY, SECOND

# A merge holds its events in memory, at about 100 bytes each.
FILE_ROWS = 1_000_000
# Events are written once this many are held.
WRITTEN_AT_ONCE = 250_000
# Of one partition.
DAY_ROWS = 50_000
_MERGED_AT_ONCE = 8


def split_by_day(events: pa.Table, now: int) -> Iterator[pa.Table]:
    """`events` are in order. Yields each day that gets a file of its own, and then all other days together."""
    days, starts, counts = np.unique(ints(events, "time") // DAY, return_index=True, return_counts=True)
    has_own = (counts >= DAY_ROWS) | (days >= _yesterday(now))
    for start, count in zip(starts[has_own].tolist(), counts[has_own].tolist(), strict=True):
        yield events.slice(start, count)
    if not has_own.all():
        yield events.filter(np.repeat(~has_own, counts))


def days_of(events: pa.Table) -> str:
    """For a file's name: its day, or its first and last."""
    days = (
        f"{datetime.fromtimestamp(time // SECOND, UTC):%Y-%m-%d}" for time in ints(events, "time")[[0, -1]].tolist()
    )
    return "_".join(dict.fromkeys(days))


def next_merge(files: Sequence[ArchiveFile], now: int) -> list[ArchiveFile]:
    """Small files that should become one, if there are any."""
    rows_of_day: Counter[int | None] = Counter()
    for file in files:
        rows_of_day[_only_day(file)] += file.rows
    groups: defaultdict[int | None, list[ArchiveFile]] = defaultdict(list)
    for file in sorted((file for file in files if file.rows < FILE_ROWS // 2), key=lambda file: file.rows):
        day = _only_day(file)
        has_own = day is not None and (day >= _yesterday(now) or rows_of_day[day] >= DAY_ROWS)
        groups[day if has_own else None].append(file)
    for day, group in groups.items():
        is_growing, rows = day is None or day >= now // DAY, sum(file.rows for file in group)
        # While more are coming, a file waits for others of its size, so that an event is rewritten only a few times.
        while group and (rows > FILE_ROWS or (is_growing and 3 * group[-1].rows > rows)):
            rows -= group.pop().rows
        if len(group) >= (_MERGED_AT_ONCE if is_growing and rows < FILE_ROWS // 2 else 2):
            return group
    return []


def _yesterday(now: int) -> int:
    return now // DAY - 1


def _only_day(file: ArchiveFile) -> int | None:
    return file.first // DAY if file.first // DAY == file.last // DAY else None

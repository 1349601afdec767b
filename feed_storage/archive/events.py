"""Events as Arrow columns, and the one order in which the history is read."""

from collections.abc import AsyncIterator, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feed_storage.activity.contract import Batch
from feed_storage.records.activity import IMPRESSION, Activity, activity_key
from feed_storage.records.ids import MAX_ID, Ints
from feed_storage.records.impressions import IMPRESSION_ROW, Impressions, impression_rows

SCHEMA = pa.schema(
    {
        "time": pa.int64(),
        "offset": pa.int64(),
        "partition": pa.int64(),
        "actor": pa.int64(),
        "action": pa.string(),
        "post": pa.int64(),
        "author": pa.int64(),
        "root": pa.int64(),
        "parent_author": pa.int64(),
        "dwell_ms": pa.int64(),
        "request_id": pa.string(),
        "key": pa.binary(),
    }
)
COLUMNS: tuple[str, ...] = tuple(SCHEMA.names)
# Events of one millisecond keep the order of their arrival, as far as the log had one.
ORDER = ("time", "offset", "partition")

# An event's values of `ORDER`, or the first of them. The impressions of one page share a position.
Position = tuple[int, ...]


@dataclass(frozen=True)
class Selection:
    """Which events to read, and which of their columns."""

    since: int = 0
    until: int = MAX_ID
    actions: Collection[str] | None = None
    actors: Ints | None = None
    columns: Sequence[str] = COLUMNS
    # The offsets from `start` up to, but not including, `end`.
    start: int = -MAX_ID
    end: int = MAX_ID

    @property
    def columns_read(self) -> list[str]:
        needed = {*self.columns, *ORDER}
        needed.update(["action"] * (self.actions is not None), ["actor"] * (self.actors is not None))
        needed.update(["post"] * ("root" in needed))
        return [name for name in COLUMNS if name in needed]

    def of(self, events: pa.Table) -> pa.Table:
        times, offsets = ints(events, "time"), ints(events, "offset")
        wanted = (times >= self.since) & (times < self.until) & (offsets >= self.start) & (offsets < self.end)
        if self.actors is not None:
            wanted &= np.isin(ints(events, "actor"), self.actors)
        if self.actions is not None:
            wanted &= pc.is_in(events["action"], pa.array(list(self.actions), pa.string())).to_numpy()
        return events if wanted.all() else events.filter(wanted)


def ints(events: pa.Table | pa.RecordBatch, column: str) -> Ints:
    return np.asarray(events[column], np.int64)


def in_order(events: pa.Table) -> pa.Table:
    """Events with one position stay in the order that they have."""
    order = np.lexsort([ints(events, name) for name in reversed(ORDER)])
    return (events if (np.diff(order) == 1).all() else events.take(order)).combine_chunks()


def position_of(events: pa.Table, row: int) -> Position:
    return tuple(events[name][row].as_py() for name in ORDER)


def count_before(events: pa.Table, position: Position) -> int:
    """`events` are in order."""
    low, high = 0, len(events)
    for name, value in zip(ORDER, position, strict=False):
        low, high = (low + np.searchsorted(ints(events, name)[low:high], [value, value + 1])).tolist()
        if low == high:
            break
    return low


async def gathered(tables: AsyncIterator[pa.Table], least_rows: int) -> AsyncIterator[pa.Table]:
    """Joins small tables. Only the last may have fewer rows, and none is empty."""
    held: list[pa.Table] = []
    rows = 0
    async for events in tables:
        held.append(events)
        if (rows := rows + len(events)) >= least_rows:
            yield pa.concat_tables(held)
            held, rows = [], 0
    if rows:
        yield pa.concat_tables(held)


def without_actors(events: pa.Table, actors: Collection[int]) -> pa.Table:
    return events.filter(~np.isin(ints(events, "actor"), list(actors))) if actors else events


def of_batch(batch: Batch) -> pa.Table:
    """In no particular order."""
    pages = [index for index, record in enumerate(batch.records) if isinstance(record, Impressions)]
    singles = [index for index, record in enumerate(batch.records) if isinstance(record, Activity)]
    records: Sequence[Any] = batch.records
    offsets = np.array(batch.offsets, np.int64)
    return pa.concat_tables(
        [
            _of_pages([records[index] for index in pages], offsets[pages], batch.partition),
            of_activity([records[index] for index in singles], offsets[singles], batch.partition),
        ]
    )


def _of_pages(pages: Sequence[Impressions], offsets: Ints, partition: int) -> pa.Table:
    rows = impression_rows(pages)
    page_of_row = np.arange(len(pages)).repeat([page.count for page in pages])
    columns = {name: np.ascontiguousarray(rows[name]) for name in IMPRESSION_ROW.names or ()} | {
        "offset": offsets[page_of_row],
        "partition": np.full(len(rows), partition),
        "action": pa.repeat(IMPRESSION, len(rows)),
        "dwell_ms": np.zeros(len(rows), np.int64),
        "request_id": pa.array([page.request_id for page in pages], pa.string()).take(page_of_row),
        "key": pa.nulls(len(rows), pa.binary()),
    }
    return pa.table(columns, SCHEMA)


def of_activity(activity: Sequence[Activity], offsets: Ints | None = None, partition: int = 0) -> pa.Table:
    columns: dict[str, object] = {
        name: [getattr(row, name) for row in activity] for name in COLUMNS if name in Activity.__struct_fields__
    }
    columns["key"] = [row.key if _needs_key(row) else None for row in activity]
    columns["offset"] = np.arange(len(activity)) if offsets is None else offsets
    return pa.table(columns | {"partition": np.full(len(activity), partition)}, SCHEMA)


def as_activity(events: pa.Table | pa.RecordBatch) -> list[Activity]:
    """Needs all columns. An impression whose key was not kept gets one made of its other fields."""
    _, *fields = Activity.__struct_fields__
    rows = zip(events["key"].to_pylist(), *(events[name].to_pylist() for name in fields), strict=True)
    return [Activity(key or activity_key(*rest), *rest) for key, *rest in rows]


def _needs_key(row: Activity) -> bool:
    """An impression's key would be most of its size, and is of use only to a repeated import.

    An import's keys begin with a time, whose first byte is 0 or 1 until the year 2039, and below 4 until 2109.
    """
    return row.action != IMPRESSION or row.key[:1] < b"\x04"

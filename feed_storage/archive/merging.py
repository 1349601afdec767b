"""Merges files that overlap in time into one stream in order, holding one row group of each."""

import asyncio
import heapq
from collections.abc import AsyncIterator, Sequence

import pyarrow as pa

from feed_storage.archive.events import Position, count_before, in_order, position_of

# A file's first time, and its tables in order.
Run = tuple[int, AsyncIterator[pa.Table]]


async def merged(runs: Sequence[Run]) -> AsyncIterator[pa.Table]:
    """Begins a run only when its time has come. Events with one position are never split between two tables."""
    # For each run that has more, the lowest position that it could still give.
    bounds: list[tuple[Position, int]] = [((first,), index) for index, (first, _) in enumerate(runs)]
    heapq.heapify(bounds)
    held: list[pa.Table] = []
    while bounds:
        _, index = heapq.heappop(bounds)
        if (events := await anext(runs[index][1], None)) is not None:
            held.append(events)
            heapq.heappush(bounds, (position_of(events, -1), index))
        counts = [count_before(table, bounds[0][0]) if bounds else len(table) for table in held]
        ready = [table.slice(0, count) for table, count in zip(held, counts, strict=True) if count]
        held = [table.slice(count) for table, count in zip(held, counts, strict=True) if count < len(table)]
        if ready:
            yield await asyncio.to_thread(in_order, pa.concat_tables(ready))

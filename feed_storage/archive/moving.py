"""Moves the history of a CQL store of format 1 into the archive."""

from collections.abc import Callable

import numpy as np

from feed_storage.archive.events import of_activity
from feed_storage.archive.writing import ArchiveWriter
from feed_storage.store.cql.first_history import FirstHistory

_EVENTS_AT_ONCE = 100_000


async def move_history(history: FirstHistory, archive: ArchiveWriter, advanced: Callable[[int], None]) -> None:
    """The events keep their order as offsets of partition 0, so its catalog says where an interrupted move goes on."""
    length = await history.length()
    await history.requeue_arrivals()
    while (start := (await archive.catalogs.get(0)).offset) < length:
        rows = await history.read(start, end := min(start + _EVENTS_AT_ONCE, length))
        await history.keep_lists(list(rows.values()))
        await archive.append(0, of_activity(list(rows.values()), np.array(list(rows), np.int64)), end)
        advanced(end)

"""IDs for imported posts: each the next free one of the import generators in the post's own millisecond."""

from collections.abc import Collection

from feed_storage.records.ids import IMPORT_GENERATORS, id_at, time_of
from feed_storage.store.imports import Imports


class PostIds:
    """Serves one batch. The store refuses the batch if another import has taken one of its IDs meanwhile."""

    def __init__(self, imports: Imports) -> None:
        self._imports = imports
        self._highest: dict[int, int] = {}

    async def prepare(self, times: Collection[int]) -> None:
        self._highest |= dict.fromkeys(times, 0) | await self._imports.highest_ids(times)

    async def take(self, time: int) -> int:
        """Above every other post's in this millisecond, as the import generators are the last."""
        while True:
            if time not in self._highest:
                await self.prepare([time])
            free = max(self._highest[time] + 1, id_at(time, IMPORT_GENERATORS.start))
            if time_of(free) == time:
                self._highest[time] = free
                return free
            time += 1

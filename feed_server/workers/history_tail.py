"""Feeds new events to work that keeps its own state in memory, and needs only the recent part of the history."""

from collections.abc import Awaitable, Callable, Sequence

from feed_storage.records.activity import Activity
from feed_storage.store.contract import History

# How far back a process looks when it starts.
LOOK_BACK = 100_000
_BATCH = 1000


class HistoryTail:
    def __init__(self, history: History, *takers: Callable[[Sequence[Activity]], Awaitable[None]]) -> None:
        """Each taker gets every batch. If one of them fails, all get that batch again."""
        self._history, self._takers = history, takers
        self._position: int | None = None

    async def step(self) -> bool:
        if self._position is None:
            self._position = max(await self._history.position() - LOOK_BACK, 0)
        activity, position = await self._history.after(self._position, _BATCH)
        for take in self._takers if activity else ():
            await take(activity)
        self._position = position
        return len(activity) == _BATCH

"""Background work with an owner."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from time import monotonic
from typing import Any, TypeVar

import structlog

from feed_storage.errors import Unavailable

T = TypeVar("T")
log = structlog.get_logger()

# Waking costs an idle process more than most polls do, so all of its polls count their periods from one moment.
_ORIGIN = monotonic()
# A timer may fire this early.
_EARLY_SECONDS = 0.002


class Tasks:
    """Work that outlives the call that began it, and ends when its owner closes."""

    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()
        self._ticks: dict[float, asyncio.Event] = {}

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._finished)
        return task

    async def finish(self, work: Coroutine[Any, Any, T]) -> T:
        """Waits for the work, which runs to its end even if the caller is cancelled."""
        return await asyncio.shield(self.start(work))

    def repeat(
        self, step: Callable[[], Awaitable[object]], every: float, wake: asyncio.Event | None = None, rest: float = 0
    ) -> None:
        """Runs the step again at once while it returns True, and otherwise within `every` seconds or on a wake.

        Wakes that come within `rest` seconds of a step are answered together, after it.
        """
        self.start(self._repeat(step, every, wake, rest))

    async def close(self) -> None:
        while self._running:
            for task in self._running:
                task.cancel()
            await asyncio.wait(self._running)

    async def _repeat(
        self, step: Callable[[], Awaitable[object]], every: float, wake: asyncio.Event | None, rest: float
    ) -> None:
        name, failing = getattr(getattr(step, "func", step), "__qualname__", ""), False
        while True:
            if wake:
                wake.clear()
            try:
                more, failing = await step(), False
            except Exception as error:
                if not failing:
                    log.warning(
                        "background work failed",
                        work=name,
                        cause=str(error),
                        exc_info=not isinstance(error, Unavailable),
                    )
                failing = True
                await asyncio.sleep(every)
                continue
            if more is True:
                await asyncio.sleep(0)
            elif not wake:
                await self._next_tick(every).wait()
            else:
                with suppress(TimeoutError):
                    async with asyncio.timeout(until_next(every)):
                        await asyncio.sleep(rest)
                        await wake.wait()

    def _next_tick(self, period: float) -> asyncio.Event:
        """The steps of one period share a timer, which costs more than most of them do."""
        if period not in self._ticks:
            self._ticks[period] = asyncio.Event()
            asyncio.get_running_loop().call_later(until_next(period), lambda: self._ticks.pop(period).set())
        return self._ticks[period]

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        if not task.cancelled():
            # Whoever waits for the task reports its failure; nobody may be waiting any more.
            task.exception()


def until_next(period: float) -> float:
    """Seconds until the next whole number of periods has passed since `_ORIGIN`."""
    return period - (monotonic() + _EARLY_SECONDS - _ORIGIN) % period + _EARLY_SECONDS if period else 0

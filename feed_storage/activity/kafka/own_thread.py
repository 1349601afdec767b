"""A thread for a client whose calls block."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from threading import Thread
from typing import Any, TypeVar

T = TypeVar("T")


class OwnThread:
    """Runs calls in order. A process waits for an executor's threads as it exits, and a frozen Kafka could hold one."""

    def __init__(self, name: str) -> None:
        self._calls: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()
        Thread(target=self._run, name=name, daemon=True).start()

    async def call(self, work: Callable[[], T], timeout: float) -> T:
        """Kafka's client doesn't always keep its own timeouts. The work goes on after this one, or a cancellation."""
        async with asyncio.timeout(timeout):
            return await asyncio.wrap_future(self._submit(work))

    def end_with(self, work: Callable[[], T]) -> Future[T]:
        """The thread ends after the calls so far, and this last one."""
        result = self._submit(work)
        self._calls.put(None)
        return result

    def _submit(self, work: Callable[[], T]) -> Future[T]:
        result: Future[T] = Future()
        result.set_running_or_notify_cancel()
        self._calls.put((work, result))
        return result

    def _run(self) -> None:
        for work, result in iter(self._calls.get, None):
            try:
                result.set_result(work())
            except Exception as error:
                result.set_exception(error)

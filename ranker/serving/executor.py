"""Threads for CPU work, so that the event loop stays free to keep deadlines."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Semaphore
from typing import TypeVar

from ranker.ranking import RankerOverloaded

T = TypeVar("T")


class BoundedExecutor:
    def __init__(self, name: str, threads: int, backlog: int) -> None:
        self._threads = ThreadPoolExecutor(threads, thread_name_prefix=name)
        self._slots = Semaphore(backlog)
        self._name = name

    async def run(self, work: Callable[[], T]) -> T:
        """Cancelling drops work that has not begun. Work that has begun holds its backlog slot until it ends."""
        if not self._slots.acquire(blocking=False):
            raise RankerOverloaded(f"the backlog for {self._name} is full")
        job = self._threads.submit(work)
        job.add_done_callback(lambda _: self._slots.release())
        return await asyncio.wrap_future(job)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

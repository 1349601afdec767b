"""Measures CPU, with the things compared taking turns so that noise falls on all of them alike.

After each round a server is still charged until it has flushed its log and caught up. What it would have used in that
wait anyway, at the rate measured while it was idle, is taken off; what it uses that way during the round is not.
Where other calls keep arriving, "idle" includes them, and their share of the round is taken off too.
"""

import asyncio
import os
import sys
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from statistics import median

from benchmarks.parts import psutil

# A server writes its log every 2 s, and is charged until it has.
FLUSH_SECONDS = 2.3
_GLANCE_SECONDS = 0.2

Pids = tuple[int, ...]


def family(*pids: int) -> Pids:
    """These processes and all that they started: for a server, its workers and its private Redis."""
    return (*pids, *(child.pid for pid in pids for child in psutil.Process(pid).children(recursive=True)))


def with_this_process(*pids: int) -> Pids:
    return (os.getpid(), *pids)


def cpu_seconds(pids: Pids) -> float:
    """User and system time, of all threads."""
    if sys.platform == "linux":
        # The ID of a process's CPU clock, which counts nanoseconds where /proc counts hundredths of a second.
        return sum(time.clock_gettime(~pid << 3 | 2) for pid in pids)
    return float(sum(sum(psutil.Process(pid).cpu_times()[:2]) for pid in pids))


def resident_bytes(pids: Pids) -> int:
    return sum(psutil.Process(pid).memory_info().rss for pid in pids)


@dataclass(frozen=True)
class Side:
    # Does one round, and returns how many things it did.
    run: Callable[[], Awaitable[int]]
    charged: Pids
    # How long after a round its processes are still charged.
    tail: float = 0
    # Runs before each round, and is not charged.
    prepare: Callable[[], Awaitable[object]] | None = None
    # Other calls keep arriving at a steady rate, and are not this side's cost.
    has_other_calls: bool = False


def repeating(work: Callable[[int], object], seconds: float) -> Callable[[], Awaitable[int]]:
    """A round of calling a plain function with 0, 1, 2 and so on."""

    async def run() -> int:
        done, end = 0, time.monotonic() + seconds
        while not done or time.monotonic() < end:
            work(done)
            done += 1
        return done

    return run


def calling(call: Callable[[int], Awaitable[object]], seconds: float, at_once: int) -> Callable[[], Awaitable[int]]:
    """The same for an async function, whose numbers go on from one round to the next."""
    begun = 0

    async def caller(end: float) -> None:
        nonlocal begun
        while True:
            begun += 1
            await call(begun - 1)
            if time.monotonic() >= end:
                return

    async def run() -> int:
        before, end = begun, time.monotonic() + seconds
        await asyncio.gather(*(caller(end) for _ in range(at_once)))
        return begun - before

    return run


@dataclass(frozen=True)
class Costs:
    # Milliseconds of CPU for each thing done, by side and round.
    rounds: dict[str, list[float]]
    # Seconds of CPU that each side's processes use in an idle second.
    idle: dict[str, float]

    def __getitem__(self, side: str) -> float:
        return median(self.rounds[side])


async def _settled(side: Side) -> None:
    """Waits out the tail, and then up to 5 s more while the processes are still busy with what the round left."""
    if not side.tail:
        return
    await asyncio.sleep(side.tail - _GLANCE_SECONDS)
    for _ in range(0 if side.has_other_calls else round(5 / _GLANCE_SECONDS)):
        before = cpu_seconds(side.charged)
        await asyncio.sleep(_GLANCE_SECONDS)
        if cpu_seconds(side.charged) - before < _GLANCE_SECONDS / 4:
            return


async def _idle_rate(side: Side) -> float:
    if not side.tail:
        return 0
    before, began = cpu_seconds(side.charged), time.monotonic()
    await asyncio.sleep(4 if side.has_other_calls else 1)
    return (cpu_seconds(side.charged) - before) / (time.monotonic() - began)


async def compare(sides: Mapping[str, Side], rounds: int) -> Costs:
    # For each round: the CPU used, for how long the idle rate is taken off, and how many things were done.
    taken: dict[str, list[tuple[float, float, int]]] = {name: [] for name in sides}
    tails: dict[Pids, asyncio.Task[None]] = {}

    async def charge(name: str, before: float, began: float, done: int) -> None:
        ended = began if sides[name].has_other_calls else time.monotonic()
        await _settled(sides[name])
        taken[name].append((cpu_seconds(sides[name].charged) - before, time.monotonic() - ended, done))

    # What the warm-up left to do is nobody's cost.
    await asyncio.gather(*map(_settled, sides.values()))
    idle_before = await asyncio.gather(*map(_idle_rate, sides.values()))
    for _ in range(rounds):
        for name, side in sides.items():
            if side.charged in tails:
                await tails[side.charged]
            if side.prepare:
                await side.prepare()
            before = cpu_seconds(side.charged)
            charging = charge(name, before, time.monotonic(), await side.run())
            if side.tail:
                tails[side.charged] = asyncio.create_task(charging)
            else:
                await charging
    await asyncio.gather(*tails.values())
    idle_after = await asyncio.gather(*map(_idle_rate, sides.values()))
    # The lower, since too high a rate would flatter the server.
    idle = dict(zip(sides, map(min, idle_before, idle_after), strict=True))
    each = {name: [(cpu - idle[name] * wait) * 1000 / done for cpu, wait, done in taken[name]] for name in sides}
    return Costs(each, idle)

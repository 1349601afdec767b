"""A later page and a chronological page of 20, against an empty gRPC call.

Later pages are the second to fifth of ranked sessions, and include storing the impressions that they imply and
folding those into features; a chronological page is a session's first. The empty call is the same client's request,
four at a time as well, to a bare `grpc.aio` server in its own process. Ours is the CPU of server, workers and Redis.
"""

import asyncio
import sys

import homefeed
from benchmarks.costs import FLUSH_SECONDS, Side, calling, compare
from benchmarks.lab import Lab
from benchmarks.networks import viewers
from benchmarks.pages import AT_ONCE, failure, pages_of
from benchmarks.parts import Server
from benchmarks.results import Result, within
from benchmarks.stock import empty_server
from benchmarks.stock.child import child

_LATER_PAGES = 4


def measure(lab: Lab) -> Result:
    return lab.run(_measure(lab, lab.shared_server))


async def _measure(lab: Lab, server: Server) -> Result:
    scale, readers = lab.scale, viewers(lab.scale)
    async with (
        pages_of(server) as pages,
        child(sys.executable, "-m", empty_server.__name__) as bare,
        homefeed.AsyncClient(await bare.line(), timeout=60, retry=False) as bare_client,
    ):
        await pages.warm(readers)
        await bare_client.feed_page(readers[0])
        rounds = [[(each, (await pages.get(each)).next_cursor) for each in readers] for _ in range(scale.rounds)]

        async def read_on(sessions: list[tuple[str, str]]) -> None:
            while sessions:
                viewer, cursor = sessions.pop()
                for _ in range(_LATER_PAGES):
                    cursor = cursor and (await pages.get(viewer, cursor)).next_cursor

        async def later() -> int:
            before, sessions = pages.served, rounds.pop()
            await asyncio.gather(*(read_on(sessions) for _ in range(AT_ONCE)))
            return pages.served - before

        async def chronological(number: int) -> None:
            await pages.get(readers[number % len(readers)], order=homefeed.FEED_ORDER_CHRONOLOGICAL)

        async def empty(number: int) -> None:
            await bare_client.feed_page(readers[number % len(readers)], order=homefeed.FEED_ORDER_CHRONOLOGICAL)

        sides = {
            "later": Side(later, pages.charged, FLUSH_SECONDS),
            "empty": Side(calling(empty, scale.round_seconds / 2, AT_ONCE), (bare.pid,)),
            "chronological": Side(calling(chronological, scale.round_seconds, AT_ONCE), pages.charged, FLUSH_SECONDS),
        }
        costs = await compare(sides, scale.rounds)
    idle_ms = costs.idle["later"] * 1000
    lines = [
        within(f"A {side} page", "An empty gRPC call", costs[side], costs["empty"], "ms CPU", 5)
        for side in ("later", "chronological")
    ]
    text = f"An idle server uses {idle_ms:.0f} ms of CPU a second."
    return Result(lines, text, {"cpu_ms": costs["later"], "idle_ms": idle_ms, "rounds": costs.rounds}, failure(pages))

"""A later page and a chronological page of 20, against an empty gRPC call.

Later pages are the second to fifth of ranked sessions, and include storing the impressions that they imply and
folding those into features; a client that reports impressions itself pays for them there instead. A chronological page
is a session's first. The empty call is the same client's request, four at a time as well, to a bare `grpc.aio` server
in its own process. Ours is the CPU of server, workers and Redis, on the large network. Posts, likes and impressions
keep arriving, and what those cost by themselves is taken off.
"""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from functools import partial

import homefeed
from benchmarks.activity import activity
from benchmarks.costs import FLUSH_SECONDS, Side, calling, compare
from benchmarks.lab import Lab
from benchmarks.networks import viewers
from benchmarks.pages import AT_ONCE, failure, pages_of
from benchmarks.parts import Server
from benchmarks.results import Result, beside, within
from benchmarks.stock import empty_server
from benchmarks.stock.child import child

_LATER_PAGES = 4
_NAMES = {
    "later": "A later page, and the impressions that it implies",
    "reported": "A later page alone",
    "chronological": "A chronological page",
}


def measure(lab: Lab) -> Result:
    return lab.run(_measure(lab, lab.large_server))


async def _measure(lab: Lab, server: Server) -> Result:
    scale, readers = lab.scale, viewers(lab.scale.large)
    async with (
        pages_of(server) as pages,
        child(sys.executable, "-m", empty_server.__name__) as bare,
        homefeed.AsyncClient(await bare.line(), timeout=60, retry=False) as bare_client,
    ):
        await bare_client.feed_page(readers[0])
        # Each round has viewers of its own.
        rounds = [
            [(each, (await pages.get(each)).next_cursor) for each in readers[first :: scale.rounds][: scale.viewers]]
            for first in range(scale.rounds)
        ]

        async def read_on(sessions: list[tuple[str, str]], reports: bool) -> None:
            while sessions:
                viewer, cursor = sessions.pop()
                for _ in range(_LATER_PAGES):
                    cursor = cursor and (await pages.get(viewer, cursor, reports_impressions=reports)).next_cursor

        async def later(reports: bool) -> int:
            before, sessions = pages.served, list(rounds[-1]) if reports else rounds.pop()
            await asyncio.gather(*(read_on(sessions, reports) for _ in range(AT_ONCE)))
            return pages.served - before

        async def chronological(number: int) -> None:
            await pages.get(readers[number % len(readers)], order=homefeed.FEED_ORDER_CHRONOLOGICAL)

        async def empty(number: int) -> None:
            await bare_client.feed_page(readers[number % len(readers)], order=homefeed.FEED_ORDER_CHRONOLOGICAL)

        def ours(run: Callable[[], Awaitable[int]]) -> Side:
            return Side(run, pages.charged, FLUSH_SECONDS, has_other_calls=True)

        sides = {
            "reported": ours(partial(later, reports=True)),
            "later": ours(partial(later, reports=False)),
            "empty": Side(calling(empty, scale.round_seconds / 2, AT_ONCE), (bare.pid,)),
            "chronological": ours(calling(chronological, scale.round_seconds, AT_ONCE)),
        }
        async with activity(pages, readers):
            costs = await compare(sides, scale.rounds)
    implying, *alone = (
        within(name, "An empty gRPC call", costs[side], costs["empty"], "ms CPU", 4) for side, name in _NAMES.items()
    )
    figures = {"cpu_ms": costs["later"], "rounds": costs.rounds}
    return Result([*alone, beside(implying)], figures=figures, failure=failure(pages))

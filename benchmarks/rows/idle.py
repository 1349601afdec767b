"""The CPU of a server, its workers and its Redis while no call arrives, with default settings and six models live.

The server has first served pages and taken a like and a post, so that it holds a lease, trends and warm caches.
"""

import asyncio
import time
from statistics import median

import homefeed
from benchmarks.costs import FLUSH_SECONDS, cpu_seconds
from benchmarks.lab import Lab
from benchmarks.networks import viewers
from benchmarks.pages import failure, pages_of
from benchmarks.parts import Server
from benchmarks.results import Result, within

_MOST_MS = 10
# A whole number of the periods of all frequent polls.
_ROUND_SECONDS = 2


def measure(lab: Lab) -> Result:
    with lab.server(lab.copy()) as server:
        return lab.run(_measure(lab, server))


async def _measure(lab: Lab, server: Server) -> Result:
    readers, rounds = viewers(lab.scale), []
    async with pages_of(server) as pages:
        await pages.warm(readers, times=1)
        post = (await pages.get(readers[0])).items[0].post
        await pages.client.record_event(readers[0], post.post_id, homefeed.ACTION_LIKE)
        await pages.client.create_post(post.author_id, "Generated post")
        await asyncio.sleep(lab.scale.pick(3, 1) * FLUSH_SECONDS)
        for _ in range(lab.scale.pick(5, 1)):
            before, began = cpu_seconds(pages.charged), time.monotonic()
            await asyncio.sleep(_ROUND_SECONDS)
            rounds.append((cpu_seconds(pages.charged) - before) * 1000 / (time.monotonic() - began))
    line = within("An idle server", "A hundredth of a core", median(rounds), _MOST_MS, "ms CPU a second", 1)
    return Result([line], figures={"idle_ms": median(rounds), "rounds": rounds}, failure=failure(pages))

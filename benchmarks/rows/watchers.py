"""One server holding 5,000 idle watchers while it serves feeds, and the memory for each.

The watchers are `WatchFeed` streams for the base network's accounts, 100 to a connection, and memory is the growth of
the server's resident size once each has had its first count. First pages are measured without them and then with
them. Last, the most followed author posts, and the watcher of every follower must hear of it.
"""

import asyncio
import time
from collections import Counter
from itertools import cycle, islice

from pyarrow import csv

import homefeed
from benchmarks.costs import compare, resident_bytes
from benchmarks.lab import Lab
from benchmarks.networks import viewers
from benchmarks.pages import Pages, failure, pages_of
from benchmarks.parts import Server
from benchmarks.results import Result, require, table
from feed_tools.simulation.load import connections
from feed_tools.simulation.load_steps import percentile

_TO_A_CONNECTION = 100


def measure(lab: Lab) -> Result:
    follows = csv.read_csv(lab.network().data_dir.parent / "files" / "follows.csv").to_pydict()
    pairs = list(zip(follows["follower_id"], follows["followee_id"], strict=True))
    [(author, _)] = Counter(follows["followee_id"]).most_common(1)
    watching = list(islice(cycle(sorted(set(follows["follower_id"]))), lab.scale.pick(5000, 200)))
    with lab.server(lab.copy()) as server:
        return lab.run(_measure(lab, server, watching, author, {each for each, whom in pairs if whom == author}))


async def _measure(lab: Lab, server: Server, watching: list[str], author: str, followers: set[str]) -> Result:
    async with pages_of(server) as pages, connections(server.address, len(watching) // _TO_A_CONNECTION) as clients:
        await pages.warm(viewers(lab.scale))
        # So that what any read of these accounts leaves in the server is not put down to watching.
        for viewer in set(watching):
            await pages.client.feed_page(viewer, since_id=1, peek=True)
        without = await _serving(lab, pages)
        before, hints = resident_bytes((server.process.pid,)), []
        for number, client in enumerate(clients):
            streams = [client.watch_feed(each) for each in watching[number * _TO_A_CONNECTION :][:_TO_A_CONNECTION]]
            require(not any(await asyncio.gather(*map(anext, streams))), "a watcher began with new posts")
            hints += [asyncio.ensure_future(anext(stream)) for stream in streams]
        try:
            await asyncio.sleep(lab.scale.pick(5, 0))
            each_bytes = (resident_bytes((server.process.pid,)) - before) / len(watching)
            beside = await _serving(lab, pages)
            require(not any(hint.done() for hint in hints), "an idle watcher was dropped, or woken")
            told = [hint for viewer, hint in zip(watching, hints, strict=True) if viewer in followers]
            hint_seconds = await _until_told(pages.client, author, told)
        finally:
            for hint in hints:
                hint.cancel()
            await asyncio.wait(hints)
    headings = ("Watchers", "Idle CPU, ms a second", "First page, ms CPU", "p50 ms", "p99 ms")
    text = (
        f"{each_bytes / 1000:.1f} KB for each of {len(watching):,} watchers. The last of the {len(told):,} who follow "
        f"one author heard of a post after {hint_seconds:.1f} s.\n\n"
        + table(headings, [(0, *without.values()), (len(watching), *beside.values())])
    )
    figures = {"bytes_each": each_bytes, "hint_seconds": hint_seconds, "without": without, "with": beside}
    return Result(text=text, figures=figures, failure=failure(pages))


async def _until_told(client: homefeed.AsyncClient, author: str, hints: list[asyncio.Task[int]]) -> float:
    started = time.monotonic()
    await client.create_post(author, "News")
    async with asyncio.timeout(120):
        require(set(await asyncio.gather(*hints)) == {1}, "a watcher heard of another number of posts than one")
    return time.monotonic() - started


async def _serving(lab: Lab, pages: Pages) -> dict[str, float]:
    scale, latencies = lab.scale, []
    costs = await compare({"pages": pages.first_pages(viewers(scale), scale.round_seconds)}, min(scale.rounds, 3))
    for viewer in 3 * viewers(scale):
        started = time.monotonic()
        await pages.get(viewer)
        latencies.append((time.monotonic() - started) * 1000)
    p50, p99 = percentile(latencies, 0.5), percentile(latencies, 0.99)
    return {"idle_ms": costs.idle["pages"] * 1000, "cpu_ms": costs["pages"], "p50_ms": p50, "p99_ms": p99}

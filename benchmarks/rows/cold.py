"""A cold page for a viewer with 2,000 follows: its latency, and how long until they get a whole ranked page.

Before each viewer, every key that Redis could evict is deleted, so the feed, ties, posts and features all come from
SQLite; the server's code and the system's file cache are warm. Cold pages that fall back are counted, and are no
failure, since that is what the deadlines are for.
"""

import time
from collections import Counter
from statistics import median

import homefeed
from benchmarks.lab import Lab
from benchmarks.networks import busy_viewers, viewers
from benchmarks.parts import Server
from benchmarks.results import Result, require, table
from homefeed.v1.feed_pb2 import Degradation

_TRIES = 50


def measure(lab: Lab) -> Result:
    cold, whole, warm, ranked = [], [], [], 0
    degradations: Counter[str] = Counter()
    with lab.server(lab.copy()) as server:
        for viewer in viewers(lab.scale)[:10]:
            server.client.feed_page(viewer)
        for viewer in busy_viewers(lab.scale):
            _evict_everything(server)
            started = time.monotonic()
            page = server.client.feed_page(viewer)
            cold.append(time.monotonic() - started)
            require(page.items, "a cold page was empty")
            ranked += page.served_order == homefeed.FEED_ORDER_RANKED
            degradations.update(map(Degradation.Name, page.degradations))
            for _ in range(_TRIES):
                page = server.client.feed_page(viewer) if page.degradations else page
            require(not page.degradations, f"{_TRIES} pages in a row were degraded")
            whole.append(time.monotonic() - started)
            server.client.feed_page(viewer)
            warm.append(time.monotonic() - started - whole[-1])
    times = {"The cold page": cold, "Until a whole ranked page": whole, "The next, warm page": warm}
    rows = [(what, median(each) * 1000, max(each) * 1000) for what, each in times.items()]
    text = (
        f"Of {len(cold)} cold pages for viewers with {10 * lab.scale.follows:,} follows, {ranked} were ranked. "
        f"Degradations: {dict(degradations) or 'none'}.\n\n{table(('', 'Median ms', 'Slowest ms'), rows)}"
    )
    return Result(text=text, figures={"seconds": times, "ranked": ranked, "degradations": dict(degradations)})


def _evict_everything(server: Server) -> None:
    with server.redis() as redis:
        redis.delete(*(key for key in redis.keys() if redis.ttl(key) > 0))  # noqa: SIM118

"""The busiest of four workers' share of their CPU, on CQL and Kafka, with one post getting a tenth of all activity.

Each is a `homefeed serve --role worker`, with all of a worker's duties. 2,000 viewers get 400 pages a second, of 10
impressions each, and every fifth page a click. The hot post is on every page, and gets a tenth of the clicks. The
records go to the log as a server's do. The workers are charged from when all four hold partitions until every event is
in the stored rows.
"""

import asyncio
import secrets
from contextlib import ExitStack
from time import monotonic

import numpy as np

from benchmarks.audience import Audience
from benchmarks.clusters import store_and_topics
from benchmarks.costs import cpu_seconds
from benchmarks.lab import Lab, core_on
from benchmarks.parts import Server
from benchmarks.results import Result, require, within
from feature_store.arithmetic.views import POST_STATS
from feature_store.online.cache import read_stored, without_stamps
from feature_store.online.catching_up import CatchUp
from feed_server.app.core import Core
from feed_storage.records.activity import CLICK, done_to
from feed_storage.records.impressions import Impressions, pack_int, pack_shown
from feed_storage.records.log_records import LogRecord

_WORKERS, _PARTITIONS, _TARGET_PERCENT = 4, 32, 35
_PAGE, _PAGES_A_SECOND, _PAGES_TO_A_CLICK = 10, 400, 5
# Long enough for the groups to take in all four.
_WARMING_SECONDS = 15


def measure(lab: Lab) -> Result:
    audience, data_dir = lab.scale.pick(Audience(2000, 5000, 2000), Audience(20, 200, 5)), lab.folder() / "data"
    with store_and_topics(lab, _PARTITIONS) as urls, lab.redis() as redis, ExitStack() as stack:
        settings = {**urls, "redis_url": redis.url}
        Server(data_dir, **settings).run("import", "--posts", audience.write_posts(data_dir.with_name("posts.csv")))
        workers = [stack.enter_context(Server(data_dir, "--role", "worker", **settings)) for _ in range(_WORKERS)]

        async def run() -> list[float]:
            async with core_on(data_dir, **settings) as core:
                shown = await _feed(core, audience, lab.scale.pick(_WARMING_SECONDS, 1), 0)
                before = [cpu_seconds((worker.process.pid,)) for worker in workers]
                await _feed(core, audience, lab.scale.pick(30, 1), shown)
                return [cpu_seconds((each.process.pid,)) - was for each, was in zip(workers, before, strict=True)]

        seconds = lab.run(run())
    what, share = f"The busiest of {_WORKERS} workers, with one hot post", 100 * max(seconds) / sum(seconds)
    line = within(what, "The target", share, _TARGET_PERCENT, "% of their CPU", 1)
    return Result([line], figures={"cpu_seconds": seconds})


async def _feed(core: Core, audience: Audience, seconds: int, shown_before: int) -> int:
    """Returns, once it is all folded, how often the hot post has been shown."""
    ids = await core.store.posts.by_external_id(audience.post_names())
    hot, *others = (await core.store.posts.get(ids.values())).values()
    numbers = list((await core.store.accounts.numbers(audience.viewer_names())).values())
    viewers, drawn = audience.pages(seconds * _PAGES_A_SECOND)
    began, records = monotonic(), list[LogRecord]()
    for page, (viewer, indexes) in enumerate(zip(viewers.tolist(), drawn.tolist(), strict=True)):
        posts, now = [hot, *(others[index - 1] for index in indexes[: _PAGE - 1])], core.clock()
        packed = b"".join(map(pack_shown, posts))
        records.append(Impressions(secrets.token_bytes(16), numbers[viewer], packed, pack_int(now) * _PAGE))
        if not page % _PAGES_TO_A_CLICK:
            clicked = posts[page // _PAGES_TO_A_CLICK % _PAGE]
            records.append(done_to(clicked, CLICK, numbers[viewer], now, secrets.token_bytes(16)))
        if not (page + 1) % (_PAGES_A_SECOND // 2):
            await asyncio.sleep(began + page / _PAGES_A_SECOND - monotonic())
            await core.activity.append(records)
            records = []
    folding = CatchUp(core.store, core.activity)
    while not await folding.is_done():
        require(monotonic() - began < seconds + 300, "the workers did not catch up")
        await asyncio.sleep(0.5)
    rows = without_stamps((await read_stored(core.store, {POST_STATS.name: [hot.id]}))[1])
    shown = int(np.frombuffer(rows[POST_STATS.name][hot.id], POST_STATS.dtype)["impressions"][0])
    require(shown == shown_before + len(viewers), "the hot post's impressions did not each count once")
    return shown

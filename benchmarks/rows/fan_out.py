"""Fan-out from the queue to the feeds, at 200 and 20,000 followers, against pipelined `ZADD` and trim.

Posts wait in the real queue, and the worker reads followers from SQLite, appends, and finishes the outbox rows; the
baseline is handed the followers, and uses redis-py with hiredis. Feeds are full on both sides, ours staggered over the
50 entries that a trim drops, and are checked to end alike. The cost is the CPU of worker and Redis together.
"""

from pathlib import Path

import numpy as np

from benchmarks.costs import Costs, Side, compare, with_this_process
from benchmarks.crowds import add_followers, old_entries, store_feeds
from benchmarks.lab import Lab, core_on
from benchmarks.parts import RedisServer
from benchmarks.results import Line, Result, require
from benchmarks.stock.sorted_sets import SortedSets
from feed_server.app.media import open_pointer_entries
from feed_server.app.writing import open_writing
from feed_server.community.posts.writing import Draft
from feed_server.workers.delivery.fan_out import FanOut
from feed_server.workers.delivery.relay import Relay
from feed_storage.records.entries import Entries
from feed_storage.redis.feeds import CAP, Feeds, StoredFeed
from feed_storage.redis.queue import Queue, Size

_TRIMMED = 50


def measure(lab: Lab) -> Result:
    lines, figures = [], {}
    for followers, posts, target in lab.scale.pick([(200, 250, 3), (20_000, 4, 4)], [(20, 60, 3), (2100, 1, 4)]):
        with lab.redis() as redis:
            costs = lab.run(_compare(lab.folder(), redis, followers, posts, lab.scale.rounds))
        ours, theirs = (1000 / costs[side] for side in ("ours", "stock"))
        what, unit, ratio = f"Fan-out to {followers:,} followers", "appends a CPU second", ours / theirs
        measured = f"{ratio:.2f}× the appends"
        lines.append(
            Line(what, "Pipelined `ZADD` and trim", ours, theirs, unit, ratio, measured, f"{target}×", ratio >= target)
        )
        figures[str(followers)] = {"appends_per_second": ours, "rounds": costs.rounds}
    return Result(lines, figures=figures)


async def _compare(data_dir: Path, redis: RedisServer, count: int, posts: int, rounds: int) -> Costs:
    followers, old, stock = await add_followers(data_dir, "author", count), old_entries(CAP), SortedSets(redis.port)
    stock.fill(followers, old)
    async with core_on(data_dir, redis_url=redis.url) as core:
        feeds, queue, writer = Feeds(core.redis), Queue(core.redis), (await open_writing(core)).posts
        await store_feeds(feeds, followers, [old[: CAP - fewer] for fewer in range(_TRIMMED)], core.progress.horizon)
        follow_up = open_pointer_entries(core).follow_up
        relay = Relay(
            core.caches, queue, core.clock, core.settings.celebrity_threshold, follow_up, core.committer.applied
        )
        workers = [FanOut(core.store, feeds, queue, size, core.meters, core.clock) for size in Size]
        entries: list[Entries] = []

        async def post() -> None:
            entries[:] = [Entries.of([(await writer.create(Draft("author", "A post"), "")).post]) for _ in range(posts)]
            await relay.sweep()

        async def deliver() -> int:
            for worker in workers:
                while await worker.step():
                    pass
            return posts * count

        async def deliver_to_sorted_sets() -> int:
            for entry in entries:
                stock.append(followers, entry)
            return posts * count

        charged = with_this_process(redis.process.pid)
        sides = {"ours": Side(deliver, charged, prepare=post), "stock": Side(deliver_to_sorted_sets, charged)}
        costs = await compare(sides, rounds)
        require(not await core.store.outbox.size(), "some posts were not delivered")
        for viewer in [*followers[:: count // 20], followers[-1]]:
            feed = StoredFeed.unpack(await core.redis.call("GET", core.redis.keys.feed % viewer))
            # Jobs run side by side, so a trim may leave a few entries below the floor, where nothing is promised.
            held = feed.entries.newest_first()
            ours, theirs = (each.where(each.id > feed.floor) for each in (held, stock.read(viewer)))
            is_alike = np.array_equal(ours.columns, theirs.columns)
            require(is_alike and CAP - _TRIMMED <= len(held) <= CAP, "a feed is not as its sorted set is")
    return costs

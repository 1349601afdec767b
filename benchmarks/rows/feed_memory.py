"""A full feed's memory after many appends, against a sorted set of the same entries.

Both start empty and take at least 2,000 appends, with their trims, until ours holds exactly 500 entries. The figure
is Redis's `MEMORY USAGE` of the key with every member counted, which includes what the allocator rounds up.
"""

from itertools import count

import numpy as np

from benchmarks.crowds import old_entries, store_feeds
from benchmarks.lab import Lab, core_on
from benchmarks.parts import RedisServer
from benchmarks.results import Result, require, within
from benchmarks.stock.sorted_sets import SortedSets
from feed_storage.records.entries import NO_ENTRIES
from feed_storage.redis.feeds import CAP, Feeds, StoredFeed

_VIEWER = 1


def measure(lab: Lab) -> Result:
    with lab.redis() as redis:
        return lab.run(_measure(lab, redis))


async def _measure(lab: Lab, redis: RedisServer) -> Result:
    appends, stock = lab.scale.pick(2000, 600), SortedSets(redis.port)
    entries = old_entries(appends + CAP)[::-1]
    async with core_on(lab.folder(), redis_url=redis.url) as core:
        feeds, key = Feeds(core.redis), core.redis.keys.feed % _VIEWER
        await store_feeds(feeds, [_VIEWER], [NO_ENTRIES], core.progress.horizon)
        for done in count():
            held = StoredFeed.unpack(await core.redis.call("GET", key)).entries
            if done >= appends and len(held) == CAP:
                break
            await feeds.append([_VIEWER], entries[done : done + 1].pack())
            stock.append([_VIEWER], entries[done : done + 1])
    require(np.array_equal(held.newest_first().columns, stock.read(_VIEWER).columns), "the two hold other entries")
    ours, theirs = (stock.redis.memory_usage(each, samples=0) for each in (key, stock.key(_VIEWER)))
    return Result([within("A full feed's memory", "A sorted set", ours, theirs, "bytes", 0.2)], figures={"bytes": ours})

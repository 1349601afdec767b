"""Our Redis client against redis-py's asyncio client, both with hiredis, on the reads of a page.

A read is an `MGET` of 5 keys, as for a viewer, and then one of 40, as for a page's posts and counts. Four tasks read at
a time over loopback TCP, and the CPU is that of the reading process and Redis.
"""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing, closing

from redis.asyncio import Redis as StockRedis

from benchmarks.costs import Side, calling, compare, with_this_process
from benchmarks.lab import Lab
from benchmarks.pages import AT_ONCE
from benchmarks.parts import RedisServer
from benchmarks.results import Result, beside, cheaper, require
from feed_storage.redis.client import Redis
from feed_storage.redis.keys import Keys

_VALUE = bytes(200)


def measure(lab: Lab) -> Result:
    with lab.redis() as server:
        return lab.run(_measure(lab, server))


async def _measure(lab: Lab, server: RedisServer) -> Result:
    keys = [b"bench:%d" % number for number in range(45)]

    def side(get_many: Callable[[Sequence[bytes]], Awaitable[object]]) -> Side:
        async def read(_: int) -> None:
            for some in (keys[:5], keys[5:]):
                require(await get_many(some) == [_VALUE] * len(some), "a read gave other values")

        return Side(calling(read, lab.scale.round_seconds / 3, AT_ONCE), with_this_process(server.process.pid))

    async with aclosing(StockRedis.from_url(server.url)) as stock:
        with closing(Redis(server.url, Keys("bench"), patience=10)) as ours:
            await ours.check()
            await stock.mset(dict.fromkeys(keys, _VALUE))
            costs = await compare({"ours": side(ours.get_many), "stock": side(stock.mget)}, lab.scale.rounds)
    line = cheaper("A page's two reads of Redis", "redis-py", costs["ours"], costs["stock"], "ms CPU", 1)
    return Result([beside(line)], figures={"rounds": costs.rounds})

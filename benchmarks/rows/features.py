"""Features for 100 candidates, from Redis to a matrix, against `get_online_features` on Feast's own Redis store.

Both are the CPU of the reading process and of Redis, one read at a time over loopback TCP, for the 30 features that the
six models read. We work them out from the ranking rows, and Feast fetches them ready made. Our mirror is off, so that
we too read every row from Redis.
"""

from pathlib import Path

import numpy as np

from benchmarks.costs import Side, calling, compare, repeating, with_this_process
from benchmarks.lab import Lab, core_on
from benchmarks.models import Sample
from benchmarks.parts import RedisServer
from benchmarks.results import Result, cheaper, require
from benchmarks.stock.feast_store import StockFeatures
from feature_store.arithmetic import FEATURE_NAMES
from feed_server.app.features import open_features


def measure(lab: Lab) -> Result:
    with lab.redis() as redis:
        return lab.run(_measure(lab, lab.copy(), lab.sample, list(lab.version().manifest.features), redis))


async def _measure(lab: Lab, data_dir: Path, sample: Sample, used: list[str], redis: RedisServer) -> Result:
    charged, seconds = with_this_process(redis.process.pid), lab.scale.round_seconds / 3
    stock = StockFeatures(lab.folder(), redis.port, sample, used)
    async with core_on(data_dir, redis_url=redis.url, mirror_mb=0) as core:
        online = (await open_features(core)).online
        for request, values in 2 * list(zip(sample.requests, sample.values, strict=True)):
            found = await online.read(request, FEATURE_NAMES)
            require(np.array_equal(found.values, values, equal_nan=True), "our values are not those given to Feast")

        async def read(number: int) -> None:
            found = await online.read(sample.requests[number % len(sample.requests)], used)
            require(not found.missing, "some features could not be read")

        sides = {
            "ours": Side(calling(read, seconds, 1), charged),
            "stock": Side(repeating(stock.read, seconds), charged),
        }
        costs = await compare(sides, lab.scale.rounds)
    what = f"{len(used)} features for 100 candidates"
    line = cheaper(what, "`get_online_features`", costs["ours"], costs["stock"], "ms CPU", 25)
    return Result([line], figures={"cpu_ms": costs["ours"], "rounds": costs.rounds})

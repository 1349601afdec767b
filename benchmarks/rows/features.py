"""Features for 100 candidates, from Redis to a matrix, against `get_online_features` on Feast's own Redis store.

Both are the CPU of the reading process and of Redis, one read at a time over loopback TCP, with the same values. Ours
works out every built-in feature in both lines, given the posts; Feast fetches 30 ready made, or as many as we do. Our
mirror is off, so that we too read every row from Redis.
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
    stock = {len(names): StockFeatures(lab.folder(), redis.port, sample, names) for names in (used, FEATURE_NAMES)}
    async with core_on(data_dir, redis_url=redis.url, mirror_mb=0) as core:
        online = (await open_features(core)).online
        for request, values in 2 * list(zip(sample.requests, sample.values, strict=True)):
            found = await online.read(request, FEATURE_NAMES)
            require(np.array_equal(found.values, values, equal_nan=True), "our values are not those given to Feast")

        async def read(number: int) -> None:
            found = await online.read(sample.requests[number % len(sample.requests)], FEATURE_NAMES)
            require(not found.missing, "some features could not be read")

        sides = {f"stock {count}": Side(repeating(each.read, seconds), charged) for count, each in stock.items()}
        costs = await compare({"ours": Side(calling(read, seconds, 1), charged), **sides}, lab.scale.rounds)
    what, against = f"{len(FEATURE_NAMES)} features for 100 candidates", "`get_online_features`, {} features"
    lines = [cheaper(what, against.format(each), costs["ours"], costs[f"stock {each}"], "ms CPU", 25) for each in stock]
    return Result(lines, figures={"cpu_ms": costs["ours"], "rounds": costs.rounds})

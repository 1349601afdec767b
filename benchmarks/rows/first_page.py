"""A whole ranked first page over gRPC, against only the ranking stage on stock Feast and LightGBM.

Ours is the CPU of the server, its workers and Redis, four calls at a time, until the log is flushed; it reads and logs
every built-in feature, of which the six models use 30. The baseline is the CPU of `get_online_features` on Feast's
Redis store, that Redis, and `Booster.predict`, for the 100 candidates that we ranked. Feast is checked to return our
feature values, and `predict` to give the scores that the server logged.
"""

import numpy as np
import pyarrow.dataset

from benchmarks import models
from benchmarks.costs import Side, compare, repeating, with_this_process
from benchmarks.lab import Lab, core_on
from benchmarks.networks import viewers
from benchmarks.pages import failure, pages_of
from benchmarks.parts import RedisServer, Server
from benchmarks.results import Result, cheaper, require
from benchmarks.stock.boosters import StockScorer
from benchmarks.stock.feast_store import StockFeatures
from feature_store.arithmetic import FEATURE_NAMES
from ranker.registry.version import Version
from ranker.served_log import RANKED


def measure(lab: Lab) -> Result:
    with lab.redis() as redis:
        return lab.run(_measure(lab, lab.shared_server, lab.version(), redis))


async def _measure(lab: Lab, server: Server, version: Version, redis: RedisServer) -> Result:
    scale, used, scorer = lab.scale, list(version.manifest.features), StockScorer(version)
    async with pages_of(server) as pages:
        await pages.warm(viewers(scale))
        candidates = {}
        for viewer in viewers(scale)[: scale.sampled]:
            page = await pages.client.feed_page(viewer, page_size=200, peek=True)
            candidates[viewer] = [item.post.post_id for item in page.items if item.score]
            require(len(candidates[viewer]) >= scale.pick(models.RANKED, 1), "a session had too few ranked posts")
        async with core_on(server.data_dir) as core:
            sample = await models.take_sample(core, candidates)
        few, every = (StockFeatures(lab.folder(), redis.port, sample, names) for names in (used, FEATURE_NAMES))
        columns, stock = models.columns_of(used), with_this_process(redis.process.pid)
        seconds = scale.round_seconds / 2
        sides = {
            "ours": pages.first_pages(viewers(scale), scale.round_seconds),
            "few": Side(repeating(lambda number: scorer.score(few.read(number)), seconds), stock),
            "every": Side(repeating(lambda number: scorer.score(every.read(number)[:, columns]), seconds), stock),
        }
        costs = await compare(sides, scale.rounds)
    if not pages.faults:
        _check_log(server, scorer, used, pages.served)
    against = "Stock Feast and LightGBM, ranking only, {} features"
    lines = [
        cheaper("A whole ranked first page", against.format(len(names)), costs["ours"], costs[side], "ms CPU", 8)
        for side, names in (("few", used), ("every", FEATURE_NAMES))
    ]
    figures = {"cpu_ms": costs["ours"], "pages": pages.served, "rounds": costs.rounds}
    return Result(lines, figures=figures, failure=failure(pages))


def _check_log(server: Server, scorer: StockScorer, used: list[str], served: int) -> None:
    files = [path for path in server.data_dir.rglob("*.parquet") if RANKED in str(path.relative_to(server.data_dir))]
    log = pyarrow.dataset.dataset(files).to_table(["session", "score", *used])
    require(len(log["session"].unique()) >= served, "the log lacks some of the pages that were served")
    some = log.slice(0, 5000)
    values = np.stack([some[name].to_numpy() for name in used], axis=1)
    require(np.allclose(scorer.score(values), some["score"].to_numpy()), "LightGBM gave other scores than the server")

"""A whole ranked first page over gRPC, against only the ranking stage on stock Feast and LightGBM.

Ours is the CPU of the server, its workers and Redis, four calls at a time, until the log is flushed; it reads and logs
every built-in feature, of which the six models use 30. The baseline is the CPU of `get_online_features` on Feast's
Redis store, that Redis, and `Booster.predict`, for the 100 candidates that we ranked. Feast is checked to return our
feature values, and `predict` to give the scores that the server logged. A second server has no mirror, and so costs
what a page does whose posts are all new to its process.
"""

import asyncio
from statistics import mean

import numpy as np
import pyarrow as pa
from pyarrow.dataset import dataset

from benchmarks import models
from benchmarks.costs import FLUSH_SECONDS, Side, compare, repeating, with_this_process
from benchmarks.lab import Lab, core_on
from benchmarks.networks import viewers
from benchmarks.pages import failure, pages_of
from benchmarks.parts import RedisServer, Server
from benchmarks.results import Result, beside, cheaper, require
from benchmarks.stock.boosters import StockScorer
from benchmarks.stock.feast_store import StockFeatures
from feature_store.arithmetic import FEATURE_NAMES
from feed_server.app.core import Core
from feed_storage.records.ids import MAX_ID
from feed_storage.redis.feeds import CAP
from ranker.registry.version import Version
from ranker.served_log import RANKED


def measure(lab: Lab) -> Result:
    with lab.redis() as redis, lab.server(lab.copy(), mirror_mb=0) as unmirrored:
        return lab.run(_measure(lab, lab.shared_server, unmirrored, lab.version(), redis))


async def _measure(lab: Lab, server: Server, unmirrored: Server, version: Version, redis: RedisServer) -> Result:
    scale, used, scorer = lab.scale, list(version.manifest.features), StockScorer(version)
    async with pages_of(server) as pages, pages_of(unmirrored) as plain:
        for each in (pages, plain):
            await each.warm(viewers(scale))
        await asyncio.sleep(scale.pick(1, 3) * FLUSH_SECONDS)
        async with core_on(server.data_dir) as core:
            sample = await models.take_sample(core, await _last_ranked(core, server, scale.sampled))
            feeds = [await core.store.posts.timeline(each.following.tolist(), MAX_ID, CAP) for each in sample.requests]
        gathered, ranked = mean(map(len, feeds)), mean(len(each.posts) for each in sample.requests)
        require(ranked >= scale.pick(models.RANKED, 1), f"sessions ranked only {ranked:.0f} candidates")
        few, every = (StockFeatures(lab.folder(), redis.port, sample, names) for names in (used, FEATURE_NAMES))
        columns, stock = models.columns_of(used), with_this_process(redis.process.pid)
        seconds = scale.round_seconds / 2
        sides = {
            "ours": pages.first_pages(viewers(scale), scale.round_seconds),
            "unmirrored": plain.first_pages(viewers(scale), scale.round_seconds),
            "few": Side(repeating(lambda number: scorer.score(few.read(number)), seconds), stock),
            "every": Side(repeating(lambda number: scorer.score(every.read(number)[:, columns]), seconds), stock),
        }
        logged = len(_log(server, "session")["session"].unique())
        costs = await compare(sides, scale.rounds)
    if not pages.faults:
        _check_log(server, scorer, used, logged + pages.served)
    against = "Stock Feast and LightGBM, ranking only, {} features"
    lines = [
        cheaper("A whole ranked first page", against.format(len(names)), costs["ours"], costs[side], "ms CPU", 8)
        for side, names in (("few", used), ("every", FEATURE_NAMES))
    ]
    what, stock_few = "A whole ranked first page, with nothing in the mirror", against.format(len(used))
    lines.append(beside(cheaper(what, stock_few, costs["unmirrored"], costs["few"], "ms CPU", 8)))
    figures = {
        "cpu_ms": costs["ours"],
        "unmirrored_ms": costs["unmirrored"],
        "pages": pages.served,
        "rounds": costs.rounds,
    }
    text = f"{pages.served:,} pages, from a mean of {gathered:.0f} followed entries, with {ranked:.0f} ranked."
    return Result(lines, text, figures, failure(pages, plain))


def _log(server: Server, *columns: str) -> pa.Table:
    files = [path for path in server.data_dir.rglob("*.parquet") if RANKED in str(path.relative_to(server.data_dir))]
    return dataset(files).to_table(list(columns))


async def _last_ranked(core: Core, server: Server, count: int) -> dict[str, list[int]]:
    """For some viewers, the candidates that the server ranked in their latest session."""
    log = _log(server, "session", "viewer", "time", "post")
    sessions = log.group_by(["session", "viewer", "time"]).aggregate([("post", "list")]).sort_by("time").to_pylist()
    posts = {session["viewer"]: session["post_list"] for session in sessions}
    return {name: posts[viewer] for viewer, name in (await core.store.accounts.names(sorted(posts)[:count])).items()}


def _check_log(server: Server, scorer: StockScorer, used: list[str], served: int) -> None:
    log = _log(server, "session", "score", *used)
    require(len(log["session"].unique()) >= served, "the log lacks some of the pages that were served")
    some = log.slice(0, 5000)
    values = np.stack([some[name].to_numpy() for name in used], axis=1)
    require(np.allclose(scorer.score(values), some["score"].to_numpy()), "LightGBM gave other scores than the server")

"""The open-loop load of `homefeed bench` at rising rates, on SQLite and on CQL with a three-node Redis Cluster.

Calls go out at random times, 60% first pages, 30% later pages and events, and 10% posts and follows, in steps of 6 s,
and latency runs from when each should have been sent. There is a server process for each core, with the six models
live, and 200 accounts with 60 follows and 500 entries each. The load, Redis and Cassandra share those same cores.
"""

import asyncio
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from benchmarks.costs import FLUSH_SECONDS
from benchmarks.lab import Lab
from benchmarks.parts import RedisCluster
from benchmarks.plot import latency_plot
from benchmarks.results import Result, table
from feed_server.simulation.load import Load, connections
from feed_server.simulation.load_population import Population
from feed_server.simulation.load_steps import HEADINGS, Step, highest_rate, verdict
from feed_storage.truth.cql.schema import set_up
from feed_storage.truth.cql_url import parse_url


def measure(lab: Lab) -> Result:
    workers = os.cpu_count() or 1
    series = {f"SQLite, {workers} workers": _rising(lab, workers, first=40)}
    with _keyspace(lab) as url, RedisCluster(lab.folder(), replicas=False, node_timeout_ms=15_000) as cluster:
        steps = _rising(lab, workers, first=15, store_url=url, redis_url=cluster.url)
        series[f"CQL and Redis Cluster, {workers} workers"] = steps
    lab.results.mkdir(parents=True, exist_ok=True)
    (lab.results / "load.svg").write_text(latency_plot(series))
    parts = [f"The plot is {lab.results / 'load.svg'}, which stays only with --keep."]
    for name, steps in series.items():
        parts += [f"{name}. {verdict(steps)}", table(HEADINGS, [step.cells() for step in steps])]
    figures = {
        name: {"highest_rate": highest_rate(steps), "steps": [step.as_json() for step in steps]}
        for name, steps in series.items()
    }
    return Result(text="\n\n".join(parts), figures=figures)


def _rising(lab: Lab, workers: int, first: int, **settings: str) -> list[Step]:
    async def run(address: str) -> list[Step]:
        async with connections(address, timeout=lab.scale.pick(10, 60)) as clients:
            load, steps = Load(clients, await Population.generate(clients[0], lab.scale.pick(200, 8))), []
            await load.warm()
            await asyncio.sleep(FLUSH_SECONDS)
            async for step in load.rising(first, lab.scale.pick(100_000, 1.5 * first), lab.scale.pick(6, 1)):
                print(*step.cells(), sep="\t", file=sys.stderr)
                steps.append(step)
        return steps

    with lab.server(lab.folder() / "data", "--workers", str(workers), **settings) as server:
        return lab.run(run(server.address))


@contextmanager
def _keyspace(lab: Lab) -> Iterator[str]:
    """Without `--cql`, on a Cassandra that ends when this process does."""
    cassandra = import_module("tests.cassandra")
    server = lab.cql or f"cql://127.0.0.1:{cassandra._start(lab.folder(), os.getpid())}/bench?timeout=30"
    with cassandra.new_keyspace(server) as keyspace:
        set_up(parse_url(keyspace.url))
        yield keyspace.url

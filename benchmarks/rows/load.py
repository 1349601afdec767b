"""The open-loop load of `homefeed bench` at rising rates, on SQLite and on CQL with a three-node Redis Cluster.

Calls go out at random times, 60% first pages, 30% later pages and events, and 10% posts and follows, in steps of 6 s,
and latency runs from when each should have been sent. There is a server process for each core, with the six models
live, and 200 accounts with 60 follows and 500 entries each. The load, Redis and Cassandra share those same cores.

The same mix first runs unmeasured, for 5 s on SQLite and for 45 s on CQL, where Java is compiling meanwhile. The tests'
Cassandra is set to start fast, so here it gets the optimising compiler, short collections and less spinning.
"""

import asyncio
import ctypes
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
from feed_storage.store.cql.schema import set_up
from feed_storage.store.cql_url import parse_url
from feed_tools.simulation.load import Load, connections
from feed_tools.simulation.load_population import Population
from feed_tools.simulation.load_steps import HEADINGS, Step, highest_rate, verdict

_JAVA_OPTIONS = (
    "-XX:TieredStopAtLevel=4 -Xms1536m -Xmx1536m -Xmn96m -XX:MaxTenuringThreshold=1 -XX:+AlwaysPreTouch"
    " -XX:MetaspaceSize=256m -Dcassandra.approximate_time_precision_ms=20"
)
_PR_SET_TIMERSLACK, _SLACK_NANOSECONDS = 29, 500_000
_WARMING_RATE = 40


def measure(lab: Lab) -> Result:
    workers = os.cpu_count() or 1
    series = {f"SQLite, {workers} workers": _rising(lab, workers, first=40, warming_seconds=5)}
    with _store_and_topics(lab) as urls, RedisCluster(lab.folder(), replicas=False, node_timeout_ms=15_000) as cluster:
        steps = _rising(lab, workers, first=15, warming_seconds=45, redis_url=cluster.url, **urls)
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


def _rising(lab: Lab, workers: int, first: int, warming_seconds: float, **settings: str) -> list[Step]:
    async def run(address: str) -> list[Step]:
        async with connections(address, 1, timeout=120) as (patient,):
            population = await Population.generate(patient, lab.scale.pick(200, 8))
        async with connections(address, timeout=lab.scale.pick(10, 60)) as clients:
            load, steps = Load(clients, population), []
            await load.warm()
            await load.step(_WARMING_RATE, lab.scale.pick(warming_seconds, 0.2))
            await asyncio.sleep(FLUSH_SECONDS)
            async for step in load.rising(first, lab.scale.pick(100_000, 1.5 * first), lab.scale.pick(6, 1)):
                print(*step.cells(), sep="\t", file=sys.stderr)
                steps.append(step)
        return steps

    with lab.server(lab.folder() / "data", "--workers", str(workers), **settings) as server:
        return lab.run(run(server.address))


@contextmanager
def _store_and_topics(lab: Lab) -> Iterator[dict[str, str]]:
    """On a Kafka that ends when this process does, and without `--cql` on such a Cassandra."""
    cassandra, kafka, java = (import_module(f"tests.{name}") for name in ("cassandra", "kafka", "java_servers"))
    if not (server := lab.cql):
        with _coarse_timers():
            port = java.start_server("cassandra", lab.folder(), os.getpid(), _JAVA_OPTIONS)
        server = f"cql://127.0.0.1:{port}/bench?timeout=30"
    brokers = os.environ.get("HOMEFEED_TEST_KAFKA_URL") or kafka.start_kafka(lab.folder(), os.getpid())["url"]
    with cassandra.new_keyspace(server) as keyspace:
        set_up(parse_url(keyspace.url))
        with kafka.with_topics(keyspace, brokers) as settings:
            yield settings


@contextmanager
def _coarse_timers() -> Iterator[None]:
    """For processes started meanwhile. Cassandra's idle threads poll by sleeping for microseconds, on our cores."""

    def set_slack(nanoseconds: int) -> None:
        if sys.platform == "linux":
            ctypes.CDLL(None).prctl(_PR_SET_TIMERSLACK, ctypes.c_ulong(nanoseconds), 0, 0, 0)

    set_slack(_SLACK_NANOSECONDS)
    try:
        yield
    finally:
        set_slack(0)

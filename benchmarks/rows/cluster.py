"""A first page on a three-node Redis Cluster, against the same on one Redis.

Two servers have copies of the base network, and reach Redis over loopback TCP. The cost is the CPU of the server, its
workers and every Redis node; the nodes have no replicas.
"""

from benchmarks.costs import compare
from benchmarks.lab import Lab
from benchmarks.networks import viewers
from benchmarks.pages import failure, pages_of
from benchmarks.parts import RedisCluster, Server
from benchmarks.results import Result, within


def measure(lab: Lab) -> Result:
    async def compare_on(clustered: Server, single: Server) -> Result:
        async with (
            pages_of(clustered, *(node.process.pid for node in cluster.nodes)) as three,
            pages_of(single, redis.process.pid) as one,
        ):
            sides = {}
            for name, pages in (("three", three), ("one", one)):
                await pages.warm(viewers(lab.scale))
                sides[name] = pages.first_pages(viewers(lab.scale), lab.scale.round_seconds)
            costs = await compare(sides, lab.scale.rounds)
        line = within("A first page on a three-node cluster", "One Redis", costs["three"], costs["one"], "ms CPU", 1.5)
        return Result([line], figures={"cpu_ms": costs["three"], "rounds": costs.rounds}, failure=failure(three, one))

    with (
        RedisCluster(lab.folder(), replicas=False, node_timeout_ms=15_000) as cluster,
        lab.redis() as redis,
        lab.server(lab.copy(), redis_url=cluster.url) as clustered,
        lab.server(lab.copy(), redis_url=redis.url) as single,
    ):
        return lab.run(compare_on(clustered, single))

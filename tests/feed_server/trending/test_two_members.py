"""Trends and guardrails on a real Kafka, where neither of two workers sees every event."""

from feed_server.app.core import open_core
from feed_server.app.settings import Settings
from feed_storage.errors import Unavailable
from feed_storage.redis.private import private_url
from tests.cassandra import cql_keyspace, cql_server, cql_settings, store_url  # noqa: F401
from tests.feed_server.experiments.world import VIEWERS, World
from tests.feed_server.trending.test_takeover import post_tag, trending
from tests.waiting import PATIENT, eventually


async def test_two_workers_add_up_their_partitions_and_one_takes_over_from_the_other(cql_settings, tmp_path, redis):  # noqa: F811
    settings = Settings(data_dir=tmp_path / "data", redis_url=private_url(tmp_path), **cql_settings, **PATIENT)
    async with open_core(settings) as core:
        world = World(core)
        workers = [world.worker(), world.worker()]

        async def have_one_each():
            for worker in workers:
                await worker.follow()
            return sorted(worker.watch.held for worker in workers) == [[0], [1]]

        async def have_counted(accounts, rows):
            found, held = await trending(core, *workers), [await worker.rows() for worker in workers]
            return found == {"unheardof": accounts} and tuple(map(sum, zip(*held, strict=True))) == rows

        # Kafka refuses a commit during a rebalance.
        await eventually(have_one_each, ignoring=Unavailable)
        merger, other = workers = sorted(workers, key=lambda worker: worker.watch.held)
        await world.apply()
        # Each partition has too few accounts for a trend, and too few viewers on each side for an interval.
        groups = await world.visit(VIEWERS[:80], lambda variant: ["hide"] * 9 * (variant == "new"))
        hides = 9 * list(groups.values()).count("new")
        numbers = await core.store.accounts.numbers(groups)
        halves = [[name for name in groups if numbers[name] % 2 == half] for half in range(2)]
        await post_tag(core, halves[0][:2] + halves[1][:2])
        await eventually(lambda: have_counted(4, (80, hides)))
        assert [(await worker.rows())[0] for worker in workers] == list(map(len, halves))

        await merger.check()
        assert not (await world.records.get("test")).stopped
        await other.check()
        await merger.check()
        assert "hide rate" in (await world.records.get("test")).stopped["new"]

        # One post is in the checkpoint, and one only in the log.
        await merger.upkeep.save()
        await post_tag(core, halves[0][2:3])
        await eventually(lambda: have_counted(5, (80, hides)))
        await merger.crash()
        workers = [other]

        async def has_taken_over():
            return await have_counted(5, (80, hides)) and sorted(other.watch.held) == [0, 1]

        await eventually(has_taken_over, ignoring=Unavailable)
        assert sum(each.sessions for each in (await world.report()).variants) == 80

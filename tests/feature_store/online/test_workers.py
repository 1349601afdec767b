"""Workers come and go while they fold, and every event counts once."""

import random
from contextlib import suppress

import numpy as np

from feature_store.arithmetic import VIEWS, Events, fold, split
from feature_store.online.cache import read_stored, without_stamps
from feature_store.online.editions import Edition
from feature_store.online.writing import write_rows
from feed_server.app.core import open_core
from feed_server.app.features import open_features
from feed_server.app.settings import Settings
from feed_storage.activity.kafka.brokers import Outgoing
from feed_storage.activity.kafka.topics import ROWS
from feed_storage.errors import Unavailable
from feed_storage.records.activity import activity_key, done_to
from feed_storage.tasks import Tasks
from tests.cassandra import cql_server  # noqa: F401
from tests.each_store import module_keyspace, store_settings  # noqa: F401
from tests.histories import START, post_at
from tests.waiting import PATIENT, eventually

# More conversations than a viewer's row keeps.
POSTS = [post_at(START + n, 1 + n % 6) for n in range(80)]
ACTIONS = ["impression"] * 4 + ["click", "click", "dwell", "bookmark"]


def generated(count, seed):
    rng = random.Random(seed)
    return [
        done_to(
            *(rng.choice(POSTS), rng.choice(ACTIONS), rng.randint(1, 6)),
            *(START + rng.randrange(10**7), activity_key(seed, n), 9000),
        )
        for n in range(count)
    ]


async def assert_stored(store, events):
    expected = fold({}, events)
    rows = without_stamps((await read_stored(store, expected))[1])
    for view in VIEWS:
        found, wanted = (np.frombuffer(b"".join(each[view.name].values()), view.dtype) for each in (rows, expected))
        for field in view.fields:
            # A millisecond is a millionth of the shortest span.
            np.testing.assert_allclose(found[field.name], wanted[field.name], rtol=0, atol=1 if field.span else 1e-6)


class Worker:
    def __init__(self, updater):
        self.updater, self.tasks = updater, Tasks()
        self.tasks.repeat(updater.step, 0.02)

    async def kill(self):
        """Wherever it happens to be, and with no flush."""
        await self.tasks.close()
        await self.updater._leave()


async def test_workers_killed_and_added_give_the_rows_of_a_rebuild(tmp_path, store_settings, monkeypatch):  # noqa: F811
    # Nothing is committed, so whoever takes over a partition reads again what is partly written.
    monkeypatch.setattr("feature_store.online.updater.FLUSH_SECONDS", 3600)
    monkeypatch.setattr("feature_store.online.updater._QUIET_SECONDS", 3600)
    async with open_core(Settings(data_dir=tmp_path / "data", **PATIENT, **store_settings)) as core:
        features, events, workers = await open_features(core), [], []

        async def are_clicks_stored():
            with suppress(Unavailable):
                await core.activity.settle()
            _, rows = await read_stored(core.store, {"post_stats": [post.id for post in POSTS]})
            records = np.frombuffer(b"".join(without_stamps(rows)["post_stats"].values()), VIEWS[0].dtype)
            return records["clicks"].sum() >= sum(event.action == "click" for event in events)

        async def has_caught_up():
            await features.updater.catch_up()
            return True

        async def record(seed):
            events.extend(some := generated(400, seed))
            await core.activity.append(some)

        if rows := core.activity.rows:
            await rows.topics.brokers.send(rows.topics.name(ROWS), [Outgoing(0, b"not a message of changes")])
        try:
            workers += [Worker((await open_features(core)).updater) for _ in range(2)]
            for turn in range(2):
                await record(2 * turn)
                await eventually(are_clicks_stored)
                await record(2 * turn + 1)
                workers.append(Worker((await open_features(core)).updater))
                await workers.pop(0).kill()
            # Kafka refuses a commit during a rebalance.
            await eventually(has_caught_up, ignoring=Unavailable)
        finally:
            for worker in workers:
                await worker.kill()
        await assert_stored(core.store, events)
        assert await core.activity.set_aside() == (1 if rows else 0)
        assert await features.rebuilder.rebuild() == len(events)
        await assert_stored(core.store, events)


async def test_a_replay_and_a_worker_that_has_lost_its_partition_change_nothing(store):
    events = generated(300, 0)
    changes = split(Events.of(events))

    async def write(end):
        async for _ in write_rows(store, Edition(), changes[changes["offset"] < end], np.array([end])):
            pass

    for end, furthest in ((100, 100), (200, 200), (150, 200), (200, 200), (300, 300)):
        await write(end)
        await assert_stored(store, events[:furthest])

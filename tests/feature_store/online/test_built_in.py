"""The built-in features through Redis and the store, whatever happens to either."""

import asyncio
import os
import shutil
import signal
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest

from feature_store.arithmetic import FEATURE_NAMES
from feature_store.online import RowCache
from feature_store.online.editions import Edition, change_edition, read_edition
from feature_store.online.publishing import Publisher
from feature_store.online.rows import keys_of, stamp
from feed_server.app.core import open_core
from feed_server.app.features import open_features, open_online
from feed_server.app.settings import Settings
from feed_server.community.accounts.leaving import Leaving
from feed_storage.errors import Invalid, Unavailable
from feed_storage.store.sqlite import SqliteStore
from tests.archives import archive_all, archiver_of
from tests.feature_store.community import assert_same, found_community
from tests.waiting import eventually


@pytest.fixture(autouse=True)
def several_batches(monkeypatch):
    monkeypatch.setattr("feature_store.online.change_reader._RECORDS", 2048)
    monkeypatch.setattr("feature_store.online.writing._ROWS_AT_ONCE", 20)


async def read_all(features, community):
    matrix = await features.online.read(await community.request(), FEATURE_NAMES)
    assert not matrix.missing
    return matrix.values


async def clicks(features, community):
    return (await features.online.read(await community.request(), ["post_stats__clicks"])).values[0, 0]


@pytest.fixture
def gone(tmp_path, monkeypatch):
    """A store whose disk has gone, so that only Redis can answer."""
    # The event loop's connection would keep the deleted file open, so all reads go to threads, which have none yet.
    monkeypatch.setattr("feed_storage.store.sqlite.database._FEW_ROWS", 0)
    directory = tmp_path / "gone"
    directory.mkdir()
    with closing(SqliteStore(directory)) as store:
        shutil.rmtree(directory)
        yield store


async def test_served_values_equal_the_replay_however_the_history_was_batched(community, features):
    await community.act("viewer", "like", community.posts[0])
    for count in (1, 40, 3500):
        await community.act_at_random(count)
        await features.updater.catch_up()
        assert_same(await read_all(features, community), await community.replayed())


async def test_columns_come_in_the_order_asked_for(community, features):
    await community.act("viewer", "like", community.posts[1])
    await features.updater.catch_up()
    posts = [community.posts[1], community.posts[0], community.posts[1]]
    request = await community.request(posts=posts, context={"width": "390"})
    names = ["context__width", "post_stats__likes", "context__absent", "request__follows_author"]
    values = (await features.online.read(request, names)).values
    assert_same(values, [[390, 1, np.nan, 0], [390, 0, np.nan, 1], [390, 1, np.nan, 0]])
    assert values.dtype == np.float32 and values.flags.c_contiguous


async def test_a_row_that_never_existed_is_nan_and_is_not_looked_for_twice(core, community, features, gone):
    request = await community.request("stranger")
    await features.online.read(request, FEATURE_NAMES)
    matrix = await open_online(core, RowCache(core.redis, gone)).read(
        request, ["post_stats__likes", "viewer_stats__likes"]
    )
    assert np.isnan(matrix.values).all() and not matrix.missing


async def test_no_candidates(community, features):
    assert (await features.online.read(await community.request(posts=[]), ["post_stats__likes"])).values.shape == (0, 1)


async def test_an_unknown_name_is_refused_with_the_nearest(community, features):
    with pytest.raises(Invalid, match="nearest is 'post_stats__likes'"):
        await features.online.read(await community.request(), ["post_stats__like"])
    readable = [bool(features.online.listing(name)) for name in ("post_stats__likes", "context__x", "context__", "x")]
    assert readable == [True, True, False, False]


async def test_affinity(community, features):
    for action in ("like", "click", "impression"):
        await community.act("viewer", action, community.posts[1])
    await features.updater.catch_up()
    authors = np.array([community.numbers["author-2"], community.numbers["author-1"], 999])
    assert (await features.online.affinity(community.numbers["viewer"])).of(authors).tolist() == [2, 0, 0]
    assert (await features.online.affinity(-1)).of(authors).tolist() == [0, 0, 0]


async def test_after_a_flush_the_same_values_come_back_and_counting_goes_on(core, community, features):
    await community.act_at_random(200)
    await features.updater.catch_up()
    before, clicked = await read_all(features, community), await clicks(features, community)
    await core.redis.call("FLUSHALL")
    assert_same(await read_all(features, community), before)
    await core.redis.call("FLUSHALL")
    await community.act("viewer", "click", community.posts[0])
    await features.updater.catch_up()
    assert await clicks(features, community) == clicked + 1 > 1


async def test_once_with_repeated_events_and_two_updaters(core, community, features):
    events = await community.act_at_random(3000)
    await core.store.actions.record(events, None)
    async with open_core(core.settings) as other_core:
        other = await open_features(other_core)
        await asyncio.gather(features.updater.catch_up(), other.updater.catch_up())
        assert_same(await read_all(other, community), await community.replayed())
    expected = sum(event.action == "click" and event.post == community.posts[0].id for event in events)
    assert await clicks(features, community) == expected


async def test_a_frozen_redis_stops_nothing_and_serves_nothing_stale_afterwards(tmp_path, gone):
    async with open_core(Settings(data_dir=tmp_path, redis_timeout_ms=300)) as core:
        community, features = await found_community(core), await open_features(core)
        await features.updater.catch_up()
        assert await clicks(features, community) == 0
        pid = int((await core.redis.call("INFO", "server")).split(b"process_id:")[1].split()[0])
        os.kill(pid, signal.SIGSTOP)
        try:
            await community.act_at_random(3500)
            await features.updater.catch_up()
            expected = await community.replayed()
            assert_same(await read_all(features, community), expected)
        finally:
            os.kill(pid, signal.SIGCONT)
        await eventually(lambda: core.redis.is_trusted)
        assert_same(await read_all(features, community), expected)

        await features.updater.catch_up()
        cached = await open_online(core, RowCache(core.redis, gone)).read(await community.request(), FEATURE_NAMES)
        assert_same(cached.values, expected)


async def test_a_slow_reader_cannot_cache_an_outdated_row(core, community, features, monkeypatch):
    await features.updater.catch_up()
    [key] = keys_of({"post_stats": [community.posts[0].id]})
    await core.redis.delete([core.redis.keys.feature % key])
    get = core.store.feature_rows.get

    async def slowly(keys):
        rows = await get(keys)
        monkeypatch.undo()
        await community.act("viewer", "click", community.posts[0])
        await features.updater.catch_up()
        await core.redis.delete([core.redis.keys.feature % key])
        return rows

    monkeypatch.setattr(core.store.feature_rows, "get", slowly)
    assert [await clicks(features, community), await clicks(features, community)] == [0, 1]


async def test_a_redis_that_lost_its_last_writes_is_caught_by_the_next_worker(core, community, features):
    await features.updater.catch_up()
    assert await clicks(features, community) == 0
    keys = await core.redis.call("KEYS", core.redis.keys.feature % b"*")
    replica = {key: await core.redis.call("DUMP", key) for key in keys}
    await community.act("viewer", "click", community.posts[0])
    await features.updater.catch_up()
    for key, dumped in replica.items():
        await core.redis.call("RESTORE", key, 0, dumped, "REPLACE")
    await core.redis.call("PING")
    assert await clicks(features, community) == 0

    await (await open_features(core)).updater.catch_up()
    await core.redis.call("PING")
    assert await clicks(features, community) == 1


async def test_a_worker_that_dies_between_the_store_and_redis_leaves_nothing_outdated(
    core, community, features, monkeypatch
):
    await features.updater.catch_up()
    assert await clicks(features, community) == 0
    await community.act("viewer", "click", community.posts[0])

    async def dying(*_):
        raise Unavailable("killed")

    with monkeypatch.context() as patch, pytest.raises(Unavailable, match="killed"):
        patch.setattr(Publisher, "send", dying)
        await features.updater.catch_up()
    await (await open_features(core)).updater.catch_up()
    await core.redis.call("PING")
    assert await clicks(features, community) == 1


async def test_impressions_wait_for_a_flush_unless_their_row_is_engaged_with(core, community, features, monkeypatch):
    async def impressions():
        request = await community.request(posts=community.posts[:2])
        return (await features.online.read(request, ["post_stats__impressions"])).values[:, 0].tolist()

    monkeypatch.setattr("feature_store.online.updater.FLUSH_SECONDS", 3600)
    monkeypatch.setattr("feature_store.online.updater._QUIET_SECONDS", 3600)
    await features.updater.catch_up()
    for post in community.posts[:2]:
        await community.act("viewer", "impression", post)
    await features.updater.step()
    await features.updater.step()
    assert await impressions() == [0, 0]
    await community.act("viewer", "like", community.posts[0])
    await features.updater.step()
    assert await impressions() == [1, 0]

    # Another process asks, and this worker has the partition.
    waiting = asyncio.create_task((await open_features(core)).updater.catch_up())
    while not waiting.done():
        await features.updater.step()
    await waiting
    assert await impressions() == [1, 1]

    await community.act("viewer", "impression", community.posts[1])
    await features.updater.step()
    await features.updater.close()
    assert await impressions() == [1, 2]


async def test_a_deleted_accounts_late_events_change_nothing_and_bring_back_no_row(core, community, features):
    author, post = community.numbers["author-1"], community.posts[0]
    await Leaving(core.caches, core.committer).delete("author-1")
    await community.act("author-1", "click", community.posts[1])
    await community.act("viewer", "click", post)
    await features.updater.catch_up()
    assert_same((await features.online.read(await community.request(), ["post_stats__clicks"])).values[:2, 0], [1, 0])
    assert not await core.store.feature_rows.get(keys_of({"author_stats": [author], "viewer_author": [author]}))


async def test_rows_that_can_be_read_nowhere_are_missing(core, community, features, gone):
    await features.updater.catch_up()
    request = await community.request()
    await core.redis.call("FLUSHALL")
    matrix = await open_online(core, RowCache(core.redis, gone)).read(
        request, ["post_stats__likes", "request__is_reply"]
    )
    assert matrix.missing
    assert_same(matrix.values, [[np.nan, n >= 3] for n in range(6)])


async def test_a_rebuild_says_so_until_it_ends_and_meets_the_log_exactly(core, community, features, monkeypatch):
    monkeypatch.setattr("feature_store.online.rebuilding.MOST_CHANGES", 5000)
    monkeypatch.setattr("feature_store.online.rebuilding._EVENTS_AT_ONCE", 500)
    await community.act_at_random(2500)
    await features.updater.catch_up()
    await archive_all(core.history, archiver_of(core.history, core.clock))
    await community.act_at_random(500)
    await features.updater.step()
    put, writes = core.store.feature_rows.put, []

    async def meanwhile(rows):
        writes.append((await features.online.read(await community.request(), FEATURE_NAMES)).missing)
        await community.act_at_random(10)
        await features.updater.step()
        await put(rows)

    with monkeypatch.context() as patch:
        patch.setattr(core.store.feature_rows, "put", meanwhile)
        await features.rebuilder.rebuild()
    assert len(writes) > 3 and all(writes)
    await features.updater.catch_up()
    assert_same(await read_all(features, community), await community.replayed())


async def test_a_worker_takes_over_a_rebuild_whose_lease_has_run_out(core, community, features):
    await community.act_at_random(100)
    await change_edition(core.store, lambda _: Edition(7, is_built=False, lease=core.clock() - 1))
    await features.updater.catch_up()
    assert (await read_edition(core.store)).number == 8
    assert_same(await read_all(features, community), await community.replayed())


async def test_rows_of_another_schema_are_never_read_and_are_rebuilt(core, community, features):
    await community.act_at_random(100)
    await features.updater.catch_up()
    [key] = keys_of({"post_stats": [community.posts[0].id]})
    _, other = await change_edition(core.store, lambda _: Edition(1, "other"))
    await core.store.feature_rows.put({key: stamp(other.version(5)) + b"shorter"})
    await core.redis.delete([core.redis.keys.feature % key])
    with pytest.raises(Unavailable, match="restart"):
        await features.updater.step()

    restarted = await open_features(core)
    assert (await restarted.online.read(await community.request(), FEATURE_NAMES)).missing
    await restarted.updater.catch_up()
    assert_same(await read_all(restarted, community), await community.replayed())


def test_opening_does_not_load_feast():
    script = "import sys, feed_server.app.features; assert 'feast' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)

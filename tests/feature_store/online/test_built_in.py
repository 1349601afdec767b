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
from msgspec.structs import replace

from feature_store.arithmetic import FEATURE_NAMES
from feature_store.online import OnlineFeatures, RowCache
from feature_store.online.rows import PROGRESS_KEY, keys_of, read_stored
from feed_server.app.core import open_core
from feed_server.app.features import open_features
from feed_server.app.settings import Settings
from feed_storage.errors import Invalid, Unavailable
from feed_storage.store.sqlite import SqliteStore
from tests.feature_store.community import assert_same, found_community
from tests.waiting import eventually


@pytest.fixture(autouse=True)
def several_batches(monkeypatch):
    monkeypatch.setattr("feature_store.online.updater._BATCH", 2048)


async def read_all(features, community):
    matrix = await features.online.read(await community.request(), FEATURE_NAMES)
    assert not matrix.missing
    return matrix.values


async def clicks(features, community):
    return (await features.online.read(await community.request(), ["post_stats__clicks"])).values[0, 0]


@pytest.fixture
def gone(tmp_path):
    """The rows of a store whose disk has gone, so that only Redis can answer."""
    directory = tmp_path / "gone"
    directory.mkdir()
    with closing(SqliteStore(directory)) as store:
        shutil.rmtree(directory)
        yield store.feature_rows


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
    matrix = await OnlineFeatures(RowCache(core.redis, gone), core.caches.posts.get).read(
        request, ["post_stats__likes", "viewer_stats__likes"]
    )
    assert np.isnan(matrix.values).all() and not matrix.missing


async def test_no_candidates(community, features):
    assert (await features.online.read(await community.request(posts=[]), ["post_stats__likes"])).values.shape == (0, 1)


async def test_an_unknown_name_is_refused_with_the_nearest(community, features):
    with pytest.raises(Invalid, match="nearest is 'post_stats__likes'"):
        await features.online.read(await community.request(), ["post_stats__like"])
    readable = [features.online.is_readable(name) for name in ("post_stats__likes", "context__x", "context__", "x")]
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
    await core.store.history.record(events, None)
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
        assert (await RowCache(core.redis, core.store.feature_rows).progress()).position < 100
        assert_same(await read_all(features, community), expected)

        await features.updater.catch_up()
        cached = await OnlineFeatures(RowCache(core.redis, gone), core.caches.posts.get).read(
            await community.request(), FEATURE_NAMES
        )
        assert_same(cached.values, expected)


async def test_a_slow_reader_cannot_cache_an_outdated_row(core, community, features):
    await features.updater.catch_up()
    keys = keys_of({"post_stats": [community.posts[0].id]})
    progress, rows = await read_stored(core.store.feature_rows, keys)
    await community.act("viewer", "click", community.posts[0])
    await features.updater.catch_up()
    await core.redis.delete([core.redis.keys.feature % keys[0]])
    await RowCache(core.redis, core.store.feature_rows).publish(keys, rows, progress, progress)
    assert await clicks(features, community) == 1


async def test_rows_that_can_be_read_nowhere_are_missing(core, community, features, gone):
    await features.updater.catch_up()
    request = await community.request()
    await core.redis.call("FLUSHALL")
    matrix = await OnlineFeatures(RowCache(core.redis, gone), core.caches.posts.get).read(
        request, ["post_stats__likes", "request__is_reply"]
    )
    assert matrix.missing
    assert_same(matrix.values, [[np.nan, n >= 3] for n in range(6)])


async def test_a_rebuild_says_so_until_it_has_the_same_values(core, community, features):
    await community.act_at_random(3500)
    await features.updater.catch_up()
    before = await read_all(features, community)
    await features.updater.start_rebuild()
    assert await core.store.feature_rows.position() == 0
    assert await features.updater.step()
    assert (await features.online.read(await community.request(), FEATURE_NAMES)).missing
    await features.updater.catch_up()
    assert_same(await read_all(features, community), before)


async def test_rows_of_another_schema_are_never_read_and_are_rebuilt(core, community, features):
    await community.act_at_random(100)
    await features.updater.catch_up()
    progress = await features.updater.progress()
    [key] = keys_of({"post_stats": [community.posts[0].id]})
    other = replace(progress, edition=1, schema="other")
    rows = {PROGRESS_KEY: other.pack(), key: other.pack()[:8] + b"shorter"}
    assert await core.store.feature_rows.advance(rows, progress.version, other.version)
    await core.redis.call("FLUSHALL")
    with pytest.raises(Unavailable, match="restart"):
        await features.updater.step()

    restarted = await open_features(core)
    assert (await restarted.online.read(await community.request(), FEATURE_NAMES)).missing
    await restarted.updater.catch_up()
    assert_same(await read_all(restarted, community), await community.replayed())


def test_opening_does_not_load_feast():
    script = "import sys, feed_server.app.features; assert 'feast' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)

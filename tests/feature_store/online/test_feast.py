"""Stock Feast on our store, and users' views on it and on others."""

import asyncio
import sqlite3
from contextlib import asynccontextmanager, closing
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from feast import Entity, FeatureStore, FeatureView, Field, FileSource, PushSource, ValueType
from feast.types import Array, Bool, Float32, Float64, Int64, String

from feature_store import registration
from feature_store.arithmetic import FEATURE_NAMES
from feature_store.offline import joined
from feature_store.offline.joined import join_user_features
from feature_store.online.other_stores import MOST_READS
from feed_server.app.core import open_core
from feed_server.app.features import open_features, register_features
from feed_server.app.settings import Settings
from feed_storage.errors import Invalid, NotAllowed, Unavailable
from feed_storage.records.clock import HOUR
from tests.feature_store.community import NOW, START, assert_same, found_community
from tests.waiting import PATIENT, eventually

OURS = f"{{type: {registration.PLUG_IN}, data_dir: ../data}}"
SQLITE = "{type: sqlite, path: online.db}"
NAN = np.nan


def at(time):
    return datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=time)


def frame(times, **columns):
    return pd.DataFrame({"event_timestamp": [at(time) for time in times], **columns})


def make_repo(tmp_path, online_store=OURS):
    repo = tmp_path / "repo"
    repo.mkdir()
    config = f"project: mine\nprovider: local\nregistry: registry.db\nonline_store: {online_store}\n"
    (repo / "feature_store.yaml").write_text(config)
    return FeatureStore(repo_path=str(repo))


def add_view(feast, name, keys, fields, rows, ttl=None):
    """Applies and materializes it."""
    path = feast.repo_path / f"{name}.parquet"
    rows.to_parquet(path)
    types = {String: ValueType.STRING, Int64: ValueType.INT64}
    entities = [Entity(name=f"{name}_{key}", join_keys=[key], value_type=types[kind]) for key, kind in keys.items()]
    source = PushSource(name=f"{name}_push", batch_source=FileSource(path=str(path), timestamp_field="event_timestamp"))
    schema = [Field(name=field, dtype=kind) for field, kind in (keys | fields).items()]
    view = FeatureView(name=name, entities=entities, schema=schema, source=source, ttl=ttl)
    feast.apply([*entities, view])
    feast.materialize(at(0), at(NOW), [name])
    return view


def add_quality(feast, **more):
    rows = frame([START] * 2, author_id=["author-1", "7"], score=[0.5, 0.25])
    return add_view(feast, "quality", {"author_id": String}, {"score": Float32}, rows, **more)


@asynccontextmanager
async def watching(core, feast):
    async with open_core(core.settings.model_copy(update={"feature_repo": feast.repo_path})) as other:
        yield (await open_features(other)).online


async def scores(online, community, name="quality__score", **request):
    """For `author-1`, `author-2` and `7`."""
    matrix = await online.read(await community.request(posts=community.posts[:3], **request), [name])
    assert not matrix.missing
    return matrix.values[:, 0]


def examples(community, times, posts):
    columns = {
        "viewer_id": ["viewer"] * len(posts),
        "author_id": [community.posts[n].author_id for n in posts],
        "post_external_id": [community.posts[n].external_id for n in posts],
        "post_id": [community.posts[n].id for n in posts],
    }
    return pa.table(columns | {"time": times})


async def test_one_truth_for_features(core, community, features):
    await community.act_at_random(300)
    await features.updater.catch_up()
    await register_features(core, after=0)
    assert registration.is_registered(core.settings.data_dir)
    feast = FeatureStore(repo_path=str(registration.repo_path(core.settings.data_dir)))
    feast.provider.online_store.clock = lambda: NOW
    for viewer in ("viewer", "author-1", "stranger"):
        rows = [{"viewer_id": viewer, "author_id": post.author_id, "post_id": post.id} for post in community.posts]
        references = [name.replace("__", ":") for name in FEATURE_NAMES]
        found = feast.get_online_features(references, rows, full_feature_names=True).to_dict()
        served = (await features.online.read(await community.request(viewer), FEATURE_NAMES)).values
        assert_same(served.T, [found[name] for name in FEATURE_NAMES])
        if viewer != "stranger":
            assert_same(served, await community.replayed(viewer))
    with pytest.raises(NotAllowed, match="computed from activity"):
        feast.provider.online_write_batch(feast.config, feast.get_feature_view("post_stats"), [], None)


@pytest.mark.parametrize("online_store", [OURS, SQLITE], ids=["ours", "sqlite"])
async def test_views_on_each_key_arrive_without_a_restart_and_match_training(core, community, tmp_path, online_store):
    feast = make_repo(tmp_path, online_store)
    async with watching(core, feast) as online:
        pairs = frame([START] * 2, viewer_id=["viewer", "other"], author_id=["author-2"] * 2, close=[True, False])
        add_view(feast, "pair", {"viewer_id": String, "author_id": String}, {"close": Bool}, pairs)
        topics = frame([START], post_external_id=["post-0"], weight=[1.5], label=["news"])
        add_view(feast, "topic", {"post_external_id": String}, {"weight": Float64, "label": String}, topics)
        sizes = frame([START], post_id=[community.posts[2].id], words=[12])
        add_view(feast, "size", {"post_id": Int64}, {"words": Int64}, sizes)
        add_view(feast, "rank", {"author_id": Int64}, {"place": Int64}, frame([START], author_id=[7], place=[3]))
        names = ["pair__close", "topic__weight", "size__words", "rank__place"]
        await eventually(lambda: all(map(online.listing, names)))
        assert not online.listing("topic__label")

        expected = np.array([[NAN, 1.5, NAN, NAN], [1, NAN, NAN, NAN], [NAN, NAN, 12, 3]])
        request = await community.request(posts=community.posts[:3])
        for _ in range(2):
            matrix = await online.read(request, ["request__follows_author", *names])
            assert_same(matrix.values, np.column_stack([[1, 0, 0], expected]))
            assert not matrix.missing
            await core.redis.call("FLUSHALL")
    assert_same(join_user_features(feast.repo_path, examples(community, [NOW] * 3, [0, 1, 2]), names), expected)


async def test_an_older_write_never_overwrites_a_newer(core, community, tmp_path):
    feast = make_repo(tmp_path)
    add_quality(feast)
    async with watching(core, feast) as online:
        assert_same(await scores(online, community), [0.5, NAN, 0.25])
        feast.push(
            "quality_push", frame([START + 2, START + 2, START + 1], author_id=["7", "author-2", "7"], score=[2, 3, 1])
        )
        for _ in range(2):
            feast.materialize(at(0), at(NOW))
            assert_same(await scores(online, community), [0.5, 3, 2])
            await core.redis.call("FLUSHALL")


async def test_rows_outlive_a_change_of_fields_but_not_their_view(core, community, tmp_path):
    feast = make_repo(tmp_path)
    add_quality(feast)
    async with watching(core, feast) as online:
        rows = frame([START], author_id=["author-2"], added=[9.0], score=[0.75])
        view = add_view(feast, "quality", {"author_id": String}, {"added": Float32, "score": Float32}, rows)
        await eventually(lambda: online.listing("quality__added"))
        assert_same(await scores(online, community), [0.5, 0.75, 0.25])
        assert_same(await scores(online, community, "quality__added"), [NAN, 9, NAN])

        feast.apply([], objects_to_delete=[view], partial=False)
        await eventually(lambda: not online.listing("quality__score"))
        add_view(feast, "quality", {"author_id": String}, {"score": Float32}, rows)
        await eventually(lambda: online.listing("quality__score"))
        assert_same(await scores(online, community), [NAN, 0.75, NAN])


@pytest.mark.parametrize("online_store", [OURS, SQLITE], ids=["ours", "sqlite"])
async def test_a_ttl_holds_in_serving_as_in_training(core, community, tmp_path, online_store):
    feast = make_repo(tmp_path, online_store)
    add_quality(feast, ttl=timedelta(hours=1))
    times = [START + HOUR, START + HOUR + 1]
    async with watching(core, feast) as online:
        assert_same([(await scores(online, community, now=now))[0] for now in times], [0.5, NAN])
    assert_same(
        join_user_features(feast.repo_path, examples(community, times, [0, 0]), ["quality__score"]), [[0.5], [NAN]]
    )


async def test_every_type_is_kept_with_no_server_running(tmp_path):
    settings, feast = Settings(data_dir=tmp_path / "data", **PATIENT), make_repo(tmp_path)
    async with open_core(settings) as core:
        await found_community(core)
    values = {"label": ["news", None], "huge": [2**60 + 1, 5], "vector": [[0.5, 1.0], [2.0]], "share": [None, 0.1]}
    fields = {"label": String, "huge": Int64, "vector": Array(Float64), "share": Float64}
    add_view(feast, "all", {"author_id": String}, fields, frame([START] * 2, author_id=["a", "b"], **values))
    found = feast.get_online_features([f"all:{name}" for name in fields], {"author_id": ["a", "b", "c"]}).to_dict()
    assert found == {"author_id": ["a", "b", "c"]} | {name: [*column, None] for name, column in values.items()}


async def test_a_write_that_redis_missed_fails(core, tmp_path):
    feast = make_repo(tmp_path, OURS.replace("}", f", redis_url: 'unix://{tmp_path}/absent.sock'}}"))
    with pytest.raises(Unavailable, match="write again"):
        add_quality(feast)


async def test_mistakes_in_a_repository_are_named(core, community, tmp_path):
    feast = make_repo(tmp_path)
    add_quality(feast)
    add_view(feast, "post_stats", {"author_id": String}, {"own": Float32}, frame([START], author_id=["7"], own=[1.0]))
    add_view(feast, "city", {"city_id": String}, {"size": Float32}, frame([START], city_id=["7"], size=[1.0]))
    async with watching(core, feast) as online:
        assert [name for name, listing in (await online.catalog()).items() if listing.origin == "user"] == [
            "quality__score"
        ]
    with pytest.raises(Invalid, match="nearest is 'quality__score'"):
        join_user_features(feast.repo_path, examples(community, [NOW], [0]), ["quality__scores"])
    (feast.repo_path / "feature_store.py").touch()
    with pytest.raises(Invalid, match="rename it"):
        add_quality(feast)


async def test_a_repository_may_appear_after_the_server_has_started(core, tmp_path):
    async with open_core(core.settings.model_copy(update={"feature_repo": tmp_path / "repo"})) as other:
        online = (await open_features(other)).online
        add_quality(make_repo(tmp_path))
        await eventually(lambda: online.listing("quality__score"))


async def test_a_hung_store_is_abandoned_then_skipped_then_used_again(core, community, tmp_path):
    feast = make_repo(tmp_path, SQLITE)
    add_quality(feast)
    async with watching(core, feast) as online:
        request = await community.request(posts=community.posts[:1])

        async def read():
            return await online.read(request, ["quality__score", "request__follows_author"])

        async def is_whole():
            return not (await read()).missing

        with closing(sqlite3.connect(feast.repo_path / "online.db")) as holder:
            holder.execute("BEGIN EXCLUSIVE")
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(read(), 0.05)
            reads = [asyncio.create_task(read()) for _ in range(MOST_READS + 1)]
            skipped = await next(asyncio.as_completed(reads))
            assert skipped.missing
            assert_same(skipped.values, [[NAN, 1]])
        await asyncio.gather(*reads)
        await eventually(is_whole)


async def test_training_sees_only_what_came_strictly_before(core, community, tmp_path, monkeypatch):
    monkeypatch.setattr(joined, "CHUNK_ROWS", 3)
    feast = make_repo(tmp_path)
    rows = frame([START, START + 10, START], author_id=["author-1", "author-1", "7"], score=[1.0, 2.0, 3.0])
    add_view(feast, "quality", {"author_id": String}, {"score": Float32}, rows)
    # Posts 0 and 3 have one author, so two of these rows have the same key and time.
    asked = examples(community, [START + n for n in (11, 10, 0, 10, 1, 5)], [0, 0, 0, 3, 2, 1])
    assert_same(join_user_features(feast.repo_path, asked, ["quality__score"])[:, 0], [2, 1, NAN, 1, 3, NAN])

"""The history goes through a backup whole, wherever it was kept, and gives the same features."""

from contextlib import closing

import pytest

from feature_store.arithmetic import FEATURE_NAMES
from feed_server.app.archiving import archive_log
from feed_server.app.core import open_core
from feed_server.app.features import open_features
from feed_server.app.settings import Settings
from feed_storage.blobs import FileBlobs
from feed_storage.errors import Unavailable
from feed_storage.records.activity import HIDE, UNHIDE, done_to
from feed_storage.store.sqlite import SqliteStore
from feed_tools.backup import history
from feed_tools.backup.restoring import restore
from feed_tools.backup.taking import back_up
from tests.archives import sqlite_history
from tests.cassandra import cql_server  # noqa: F401
from tests.each_store import module_keyspace, store_settings  # noqa: F401
from tests.feature_store.community import assert_same, found_community
from tests.waiting import PATIENT


async def feature_values(core, community):
    features = await open_features(core)
    await features.updater.catch_up()
    matrix = await features.online.read(await community.request(), FEATURE_NAMES)
    assert not matrix.missing
    return matrix.values


async def test_a_restored_store_has_the_same_history_and_features(core, tmp_path, store_settings, monkeypatch):  # noqa: F811
    monkeypatch.setattr(history, "_CHUNK_ROWS", 50)
    monkeypatch.setattr(history, "WRITTEN_AT_ONCE", 100)
    community = await found_community(core)
    await community.act_at_random(200)
    await archive_log(core)
    await community.act_at_random(100)
    # A hide that is taken back by a client whose clock is behind.
    viewer, post = community.numbers["viewer"], community.posts[0]
    for action, time in ((UNHIDE, 1), (HIDE, 3), (UNHIDE, 2)):
        await core.store.actions.record(
            [done_to(post, action, viewer, post.created + 10**9 + time, b"%d" % time)], None
        )
    events, values = await core.history.all(), await feature_values(core, community)
    assert (await back_up(core.history, tmp_path / "backup"))["history"] == len(events)

    async with open_core(Settings(data_dir=tmp_path / "restored", **PATIENT, **store_settings)) as restored:
        await restore(restored.history, tmp_path / "backup", core.clock)
        assert await restored.history.all() == events
        assert_same(await feature_values(restored, community), values)
        reactions = await restored.store.actions.reactions_to(viewer, [post.id for post in community.posts])
        assert reactions == await core.store.actions.reactions_to(viewer, [post.id for post in community.posts])


async def test_a_restore_leaves_and_names_another_stores_archive(core, tmp_path):
    await found_community(core)
    await archive_log(core)
    await back_up(core.history, tmp_path / "backup")
    (tmp_path / "restored").mkdir()
    with closing(SqliteStore(tmp_path / "restored")) as store:
        await restore(restored := sqlite_history(store, core.blobs), tmp_path / "backup", core.clock)
        await restored.catalogs.sweep(0)
        assert await restored.catalogs.other_folders() == [await core.history.catalogs.folder()]
        assert await restored.all() == await core.history.all() != []
    with pytest.raises(Unavailable, match="HOMEFEED_BLOB_URL"):
        await back_up(sqlite_history(core.store, FileBlobs(tmp_path / "elsewhere")), tmp_path / "without")

"""What goes on, and what is refused without harm, while Kafka takes connections and never answers."""

import socket

import pytest

from feature_store.online.editions import read_edition
from feed_server.app.core import open_core
from feed_server.app.features import open_features
from feed_server.app.settings import Settings
from feed_server.app.upkeep import open_eraser
from feed_server.app.writing import open_writing
from feed_server.community.posts.reading import PostName
from feed_server.community.posts.writing import Draft
from feed_server.experiments.exposures import Exposures
from feed_storage.activity.kafka_url import parse_kafka_url
from feed_storage.errors import Unavailable
from feed_storage.records.activity import Activity
from feed_storage.records.exposures import Exposure
from feed_storage.records.log_records import decode_record
from feed_storage.records.posts import Edit
from feed_storage.records.tag_edits import TagEdit
from feed_tools.cli.running import try_to_catch_up
from tests.cassandra import cql_keyspace, cql_server, cql_settings, store_url  # noqa: F401
from tests.kafka import PARTITIONS
from tests.waiting import PATIENT


@pytest.fixture
async def core(cql_settings, tmp_path):  # noqa: F811
    with socket.create_server(("127.0.0.1", 0)) as frozen:
        prefix = parse_kafka_url(cql_settings["kafka_url"]).prefix
        url = f"kafka://127.0.0.1:{frozen.getsockname()[1]}/{prefix}?timeout=0.2"
        settings = Settings(data_dir=tmp_path / "data", **cql_settings | PATIENT | {"kafka_url": url})
        async with open_core(settings) as core:
            yield core


async def test_a_command_posts_and_edits_and_the_records_wait_in_the_store(core, capsys):
    posts, arrivals = (await open_writing(core)).posts, core.store.arrivals
    post = (await posts.create(Draft(author_id="author", text="Hello"), idempotency_key="")).post
    await posts.update("author", PostName("post_id", post.id), Edit(text="Hello #world"))
    await try_to_catch_up(core)
    assert "can't use Kafka" in capsys.readouterr().err
    waiting = await arrivals.get(await arrivals.waiting(9))
    assert {type(decode_record(record)) for each in waiting.values() for _, record in each} == {Activity, TagEdit}


async def test_a_rebuild_leaves_the_features_alone_erasure_goes_on_and_lost_exposures_are_counted(core):
    edition = await read_edition(core.store)
    with pytest.raises(Unavailable, match="can't use Kafka"):
        await (await open_features(core)).rebuilder.rebuild()
    assert await read_edition(core.store) == edition

    await core.history.catalogs.begin()
    steps = open_eraser(core)._steps
    positions = [await steps.begin_in_archive(1, [7], str(partition)) for partition in range(PARTITIONS + 1)]
    assert positions == [*range(1, PARTITIONS + 1), None]

    exposures = Exposures(core.activity, core.caches.accounts)
    exposures.note("viewer", Exposure(1, 1, 7, core.clock(), 0, 0, True, 10, False, 2000))
    await exposures.close()
    assert exposures.dropped == 1

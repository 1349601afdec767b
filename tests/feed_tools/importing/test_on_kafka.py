"""An import's events on their way through Kafka, with no worker running."""

from collections import Counter

import pytest

from feed_server.app.archiving import archive_log
from feed_server.app.core import open_core
from feed_server.app.settings import Settings
from feed_server.app.workers import catch_up
from feed_storage.activity.kafka.brokers import Outgoing
from feed_storage.activity.kafka.topics import ACTIVITY, ROWS
from feed_tools.backup.taking import back_up
from feed_tools.importing.report import Outcome
from tests.cassandra import cql_keyspace, cql_server, cql_settings, store_url  # noqa: F401
from tests.waiting import PATIENT

POSTS = "post_id,author_id,created_at\n1,a,2024-01-01\n2,b,2024-01-01"
EVENTS = """
    viewer_id,post_id,action,created_at
    v,1,impression,2024-01-02
    v,1,impression,2024-01-03
    v,1,like,2024-01-03
    w,2,click,2024-01-03
"""


@pytest.fixture
async def core(cql_settings, tmp_path):  # noqa: F811
    async with open_core(Settings(data_dir=tmp_path / "data", **cql_settings | PATIENT)) as core:
        yield core


async def test_events_count_once_after_their_keys_have_expired(core, load, post, cql_keyspace):  # noqa: F811
    # Unreadable changes of features hold up none that follow them.
    topics = core.activity.rows.topics
    await topics.brokers.send(topics.name(ROWS), [Outgoing(partition, b"spoiled") for partition in (0, 1)])
    await load(posts=POSTS, events=EVENTS)
    await catch_up(core)
    assert await core.store.feature_rows.get([b"post_stats:%d" % (await post("1")).id])
    assert await core.activity.set_aside() == 2

    expiring = cql_keyspace.execute("SELECT prefix, key, ttl(logged) FROM activity_keys")
    for prefix, key, _ in filter(lambda row: row[2], expiring):
        cql_keyspace.execute("DELETE FROM activity_keys WHERE prefix = %s AND key = %s", prefix, key)
    cql_keyspace.execute("TRUNCATE logged_keys")
    report = await load(posts=POSTS, events=EVENTS)
    assert report.outcomes["events"][Outcome.KNOWN] == 4
    await core.activity.settle()
    assert Counter(row.action for row in await core.history.all()) == Counter(post=2, impression=2, like=1, click=1)


async def test_what_an_import_has_archived_is_backed_up_after_kafka_has_dropped_it(core, load, tmp_path):
    await load(posts=POSTS, events=EVENTS)
    await archive_log(core)
    # As retention does, once no worker has run for a week.
    await core.activity.rows.topics.trim(ACTIVITY, await core.activity.ends())
    assert (await back_up(core.history, tmp_path / "backup"))["history"] == 6

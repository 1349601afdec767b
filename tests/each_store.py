"""Fixtures that run a test once on SQLite and once on CQL."""

import pytest

from feed_storage.store.cql.schema import set_up
from feed_storage.store.cql_url import parse_url
from tests.cassandra import new_keyspace
from tests.in_process import running
from tests.kafka import with_topics


@pytest.fixture(scope="module")
def module_keyspace(cql_server):
    with new_keyspace(cql_server) as keyspace:
        set_up(parse_url(keyspace.url))
        yield keyspace


@pytest.fixture(params=["sqlite", "cql"])
def store_settings(request):
    if request.param == "sqlite":
        yield {}
        return
    (keyspace := request.getfixturevalue("module_keyspace")).emptied()
    with with_topics(keyspace, request.getfixturevalue("kafka_server")) as settings:
        yield settings


@pytest.fixture
async def app_on_each_store(tmp_path, store_settings):
    async with running(tmp_path / "data", **store_settings) as app:
        yield app

"""Fixtures that run a test once on SQLite and once on CQL."""

import pytest

from feed_storage.store.cql.schema import set_up
from feed_storage.store.cql_url import parse_url
from tests.cassandra import new_keyspace
from tests.in_process import running


@pytest.fixture(scope="module")
def module_keyspace(cql_server):
    with new_keyspace(cql_server) as keyspace:
        set_up(parse_url(keyspace.url))
        yield keyspace


@pytest.fixture(params=["sqlite", "cql"])
def store_settings(request):
    return {"store_url": request.getfixturevalue("module_keyspace").emptied()} if request.param == "cql" else {}


@pytest.fixture
async def app_on_each_store(tmp_path, store_settings):
    async with running(tmp_path / "data", **store_settings) as app:
        yield app

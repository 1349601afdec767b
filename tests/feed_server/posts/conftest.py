import pytest

from tests.cassandra import cql_server  # noqa: F401
from tests.each_store import app_on_each_store, module_keyspace, store_settings  # noqa: F401
from tests.in_process import running


@pytest.fixture
async def app(tmp_path):
    async with running(tmp_path / "data") as app:
        yield app

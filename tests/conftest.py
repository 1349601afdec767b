import pytest

from feed_server.app.core import open_core
from feed_server.app.settings import Settings
from feed_storage.redis.client import Redis
from feed_storage.redis.connection import RedisDown
from feed_storage.redis.keys import Keys
from feed_storage.redis.private import PrivateRedis, private_url
from feed_storage.store.sqlite import SqliteStore
from tests.kafka import kafka_server, own_kafka  # noqa: F401
from tests.s3 import blob_settings, bucket, s3_endpoint  # noqa: F401
from tests.serving import Server
from tests.waiting import PATIENT, eventually


@pytest.fixture
def store(tmp_path):
    store = SqliteStore(tmp_path)
    yield store
    store.close()


@pytest.fixture
async def redis(tmp_path):
    """A real Redis of the test's own."""
    private = PrivateRedis(tmp_path, memory_mb=256)
    private.keep_running()
    redis = Redis(private_url(tmp_path), Keys("test"), patience=10, mirror_bytes=2**24)

    async def connected():
        await redis.check()
        return True

    await eventually(connected, ignoring=RedisDown)
    yield redis
    redis.close()
    private.close()


@pytest.fixture
async def core(tmp_path):
    async with open_core(Settings(data_dir=tmp_path / "data", **PATIENT)) as core:
        yield core


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """A running server that tests share. Name accounts with `unique`, and leave it as it is."""
    with Server(tmp_path_factory.mktemp("shared") / "data") as server:
        yield server


@pytest.fixture
def own_server(tmp_path):
    """A server that the test starts itself, and may do anything to."""
    server = Server(tmp_path / "data")
    yield server
    server.stop()

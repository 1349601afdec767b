"""Each kind of log, for the contract's tests."""

from contextlib import AsyncExitStack, closing

import pytest

from feed_storage.activity.kafka.brokers import Brokers, Outgoing
from feed_storage.activity.kafka.topics import INCOMING, name_of
from feed_storage.activity.kafka_url import parse_kafka_url
from feed_storage.activity.opening import open_log
from feed_storage.activity.sqlite import SqliteLog
from feed_storage.store.cql import CqlStore
from feed_storage.store.cql_url import parse_url
from feed_storage.store.sqlite import SqliteStore
from tests.cassandra import cql_keyspace, cql_server, cql_settings, store_url  # noqa: F401
from tests.feed_storage.store.acting import Ticking
from tests.kafka import PARTITIONS


class OnSqlite:
    def __init__(self, data_dir, clock, stack):
        self.data_dir, self.clock, self.stack = data_dir, clock, stack
        self.store = self.open_store()

    def open_store(self):
        store = SqliteStore(self.data_dir, self.clock)
        self.stack.callback(store.close)
        return store

    def open_log(self):
        """As another process would."""
        log = SqliteLog(self.open_store().database, self.clock)
        self.stack.push_async_callback(log.close)
        return log

    async def write_raw(self, actor, encoded):
        insert = "INSERT INTO activity_log (actor, record) VALUES (?, ?)"
        await self.store.database.write(lambda db: db.execute(insert, (actor, encoded)).fetchall())


class OnKafka:
    def __init__(self, settings, clock, stack):
        self.store_url, self.url, self.clock, self.stack = settings["store_url"], settings["kafka_url"], clock, stack
        self.store = self.open_store()

    def open_store(self):
        return self.stack.enter_context(closing(CqlStore(parse_url(self.store_url), self.clock)))

    def open_log(self):
        """As another process would."""
        log = open_log(self.open_store(), self.clock, self.url)
        self.stack.push_async_callback(log.close)
        return log

    async def write_raw(self, actor, encoded):
        with closing(Brokers(parse_kafka_url(self.url))) as brokers:
            await brokers.send(name_of(brokers.url.prefix, INCOMING), [Outgoing(actor % PARTITIONS, encoded)])


@pytest.fixture
def clock():
    return Ticking()


@pytest.fixture
async def on_sqlite(tmp_path, clock):
    async with AsyncExitStack() as stack:
        yield OnSqlite(tmp_path, clock, stack)


@pytest.fixture
async def on_kafka(cql_settings, clock):  # noqa: F811
    async with AsyncExitStack() as stack:
        yield OnKafka(cql_settings, clock, stack)


@pytest.fixture(params=["on_sqlite", "on_kafka"])
def deployment(request):
    """An empty store and log: has `store`, `open_log()`, and `write_raw(actor, bytes)` to put bytes in the log."""
    return request.getfixturevalue(request.param)


@pytest.fixture
async def log(deployment):
    return deployment.open_log()

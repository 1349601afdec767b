"""Each kind of log, for the contract's tests."""

from contextlib import AsyncExitStack

import pytest

from feed_storage.activity.sqlite import SqliteLog
from feed_storage.store.sqlite import SqliteStore
from tests.feed_storage.store.acting import Ticking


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


@pytest.fixture
def clock():
    return Ticking()


@pytest.fixture
async def on_sqlite(tmp_path, clock):
    async with AsyncExitStack() as stack:
        yield OnSqlite(tmp_path, clock, stack)


@pytest.fixture(params=["on_sqlite"])
def deployment(request):
    """An empty store and log: has `store`, `open_log()`, and `write_raw(actor, bytes)` to put bytes in the log."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def log(deployment):
    return deployment.open_log()

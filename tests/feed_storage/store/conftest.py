from contextlib import closing

import pytest

from feed_storage.activity.opening import open_log
from feed_storage.archive.history import open_history
from feed_storage.store.opening import open_at
from feed_storage.store.sqlite import SqliteStore
from tests.cassandra import cql_keyspace, cql_server, cql_settings, store_url  # noqa: F401
from tests.feed_storage.store.acting import Acting, Ticking


@pytest.fixture(params=["sqlite", "cql"])
def url(request):
    return request.getfixturevalue("store_url") if request.param == "cql" else None


@pytest.fixture
def clock():
    return Ticking()


@pytest.fixture
def open_another(url, tmp_path, clock):
    """Opens the store once more, as another process would."""
    opened = []

    def open_another():
        opened.append(open_at(tmp_path, url, clock))
        return opened[-1]

    yield open_another
    for store in opened:
        store.close()


@pytest.fixture
def store(open_another):
    return open_another()


@pytest.fixture
def other(tmp_path):
    (tmp_path / "other").mkdir()
    with closing(SqliteStore(tmp_path / "other")) as store:
        yield store


@pytest.fixture
async def log_of(request, open_another, clock):
    """The log of `store` or `other`. Only a test that asks for a CQL store's pays for topics."""
    in_kafka = []

    def log_of(store):
        if isinstance(store, SqliteStore):
            return open_log(store, clock)
        if not in_kafka:
            in_kafka.append(open_log(open_another(), clock, request.getfixturevalue("cql_settings")["kafka_url"]))
        return in_kafka[0]

    yield log_of
    for log in in_kafka:
        await log.close()


@pytest.fixture
def history_of(log_of):
    """Of `store` or `other`, with its files in the blobs that it is given."""
    return lambda store, blobs: open_history(store, log_of(store), blobs)


@pytest.fixture
def act(store, clock, log_of):
    return Acting(store, clock, log_of=log_of)


@pytest.fixture
def rival(open_another, clock, log_of):
    return Acting(open_another(), clock, generator=2, log_of=log_of)

from contextlib import closing

import pytest

from feed_storage.store.opening import open_at
from feed_storage.store.sqlite import SqliteStore
from tests.cassandra import cql_keyspace, cql_server, store_url  # noqa: F401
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
def act(store, clock):
    return Acting(store, clock)


@pytest.fixture
def rival(open_another, clock):
    return Acting(open_another(), clock, generator=2)

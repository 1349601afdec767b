import pytest

from tests.cassandra import cql_server, new_keyspace  # noqa: F401
from tests.releases.stored import load_cells, unpack_data


@pytest.fixture
def old_data(tmp_path):
    """The data directory of a SQLite store whose server was killed."""
    return unpack_data("sqlite", tmp_path / "data")


@pytest.fixture
def old_keyspace(request):
    with new_keyspace(request.getfixturevalue("cql_server")) as keyspace:
        load_cells(keyspace)
        yield keyspace

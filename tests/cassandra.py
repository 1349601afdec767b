"""A real CQL server for the tests: one Cassandra for the whole run, or the server at HOMEFEED_TEST_STORE_URL.

The keyspace in that URL is only a prefix. The tests make keyspaces of their own, and drop them.
"""

import os
import re
from contextlib import contextmanager
from functools import partial
from uuid import uuid4

import pytest

from feed_storage.store.cql.connection import connect
from feed_storage.store.cql.schema import set_up
from feed_storage.store.cql_url import parse_url
from tests.java_servers import once_for_the_run, start_server
from tests.kafka import with_topics


@pytest.fixture(scope="session")
def cql_server(tmp_path_factory):
    """A URL of the server. Its keyspace doesn't exist."""
    if url := os.environ.get("HOMEFEED_TEST_STORE_URL"):
        return url
    port = once_for_the_run(tmp_path_factory, "cassandra", partial(start_server, "cassandra"))
    return f"cql://127.0.0.1:{port}/test?timeout=30"


@pytest.fixture(scope="session")
def cql_keyspace(cql_server):
    """This process's keyspace, with whatever the last test left in it."""
    with new_keyspace(cql_server) as keyspace:
        set_up(parse_url(keyspace.url))
        yield keyspace


@pytest.fixture
def store_url(cql_keyspace):
    """The URL of a CQL store that is set up and empty."""
    return cql_keyspace.emptied()


@pytest.fixture
def cql_settings(store_url, cql_keyspace, kafka_server):
    """`store_url`, and the `kafka_url` of its empty topics."""
    with with_topics(cql_keyspace, kafka_server) as settings:
        yield settings


class Keyspace:
    def __init__(self, server):
        self.name = f"{parse_url(server).keyspace[:30]}_{uuid4().hex[:8]}"
        self.url = re.sub(r"/\w+(?=\?|$)", f"/{self.name}", server, count=1)
        self.session = connect(parse_url(server))

    def execute(self, cql, *values):
        self.session.set_keyspace(self.name)
        return list(self.session.execute(cql, values))

    def emptied(self):
        """Returns the URL. Only tables with rows are truncated, as that takes far longer than looking."""
        listed = self.execute("SELECT table_name FROM system_schema.tables WHERE keyspace_name = %s", self.name)
        tables = [table for (table,) in listed if table != "formats"]
        looks = [self.session.execute_async(f"SELECT * FROM {table} LIMIT 1") for table in tables]
        used = {table for table, look in zip(tables, looks, strict=True) if look.result().one()}
        # These can hold nothing but tombstones, which would hide the next test's rows.
        for truncation in [self.session.execute_async(f"TRUNCATE {table}") for table in used | {"stash", "slots"}]:
            truncation.result()
        return self.url


@contextmanager
def new_keyspace(server):
    """A name that is free on the server, and is free again afterwards."""
    keyspace = Keyspace(server)
    try:
        yield keyspace
    finally:
        keyspace.session.execute(f"DROP KEYSPACE IF EXISTS {keyspace.name}", timeout=120)
        keyspace.session.cluster.shutdown()

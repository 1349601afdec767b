"""A real CQL server for the tests: one Cassandra for the whole run, or the server at HOMEFEED_TEST_STORE_URL.

The keyspace in that URL is only a prefix. The tests make keyspaces of their own, and drop them.
"""

import fcntl
import os
import re
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

import pytest

from feed_storage.store.cql.connection import connect
from feed_storage.store.cql.schema import set_up
from feed_storage.store.cql_url import parse_url
from tests.ports import free_port

SCRIPT = Path(__file__).parents[1] / "scripts" / "cassandra.sh"
_START_SECONDS = 300


@pytest.fixture(scope="session")
def cql_server(tmp_path_factory):
    """A URL of the server. Its keyspace doesn't exist."""
    if url := os.environ.get("HOMEFEED_TEST_STORE_URL"):
        return url
    # Under pytest-xdist, the run's folder and process are the parents of this worker's.
    is_worker = "PYTEST_XDIST_WORKER" in os.environ
    base = tmp_path_factory.getbasetemp()
    run, owner = (base.parent, os.getppid()) if is_worker else (base, os.getpid())
    with (run / "cassandra.port").open("a+") as shared:
        fcntl.flock(shared, fcntl.LOCK_EX)
        shared.seek(0)
        if not (port := shared.read()):
            shared.write(port := str(_start(run, owner)))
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


def _start(run, owner, java_options=""):
    """The script outlives this process if it must, and ends Cassandra when the owner has gone, however it went."""
    fetched = subprocess.run(["sh", SCRIPT, "fetch"], check=False)
    assert fetched.returncode == 0, f"run `sh {SCRIPT} fetch` to see why Cassandra could not be fetched"
    port, gossip_port = free_port(), free_port()
    log = run / "cassandra.log"
    command = ["sh", *map(str, (SCRIPT, "run", run / "cassandra", port, gossip_port, owner))]
    streams = [
        (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
        (os.POSIX_SPAWN_OPEN, 1, str(log), os.O_WRONLY | os.O_CREAT, 0o644),
        (os.POSIX_SPAWN_DUP2, 1, 2),
    ]
    env = os.environ | ({"_JAVA_OPTIONS": java_options} if java_options else {})
    script = os.posix_spawnp("sh", command, env, file_actions=streams, setpgroup=0)
    deadline = time.monotonic() + _START_SECONDS
    while True:
        with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
            return port
        assert os.waitpid(script, os.WNOHANG) == (0, 0), f"Cassandra ended:\n{log.read_text()[-3000:]}"
        assert time.monotonic() < deadline, f"Cassandra did not start: see {log}"
        time.sleep(0.1)

"""URLs, setting up, formats and outages."""

import asyncio
import socket
import subprocess
import sys

import pytest

from feed_storage.errors import Invalid, NotAllowed, Unavailable
from feed_storage.store.cql import CqlStore
from feed_storage.store.cql.schema import FORMAT_VERSION, set_up
from feed_storage.store.cql_url import CqlUrl, parse_url
from tests.cassandra import new_keyspace
from tests.serving import Server
from tests.waiting import eventually


def test_a_url_names_hosts_a_login_and_options():
    url = parse_url("scylla://user:p%2Fs@s@one:19042,[::1]/feeds?datacenter=east&tls=true&timeout=0.5")
    assert url == CqlUrl((("one", 19042), ("::1", 9042)), "feeds", "user", "p/s@s", "east", tls=True, timeout=0.5)
    assert "p/s" not in f"{url} {url!r}"


@pytest.mark.parametrize(
    "rest", ["host", "host/Feeds", "host/a;b", "host:0/a", "host,/a", "host/a?secret", "host/a?tls=1", "host/a?ca=x"]
)
def test_a_bad_url_is_refused_without_being_repeated(rest):
    with pytest.raises(Invalid, match="setting store_url") as refusal:
        parse_url(f"cql://user:secret@{rest}")
    assert "secret" not in str(refusal.value)


def test_a_store_that_is_not_there_is_unavailable():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(Unavailable, match="can't reach the store") as refusal:
            CqlStore(parse_url(f"cql://user:secret@127.0.0.1:{closed.getsockname()[1]}/feeds"))
    assert "secret" not in str(refusal.value)


def test_the_driver_is_imported_only_when_used():
    program = "import sys, feed_server.app.core; sys.exit('cassandra' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


def test_a_missing_schema_says_how_to_make_it(cql_server):
    with new_keyspace(cql_server) as keyspace:
        with pytest.raises(NotAllowed, match="homefeed store setup"):
            CqlStore(parse_url(keyspace.url))
        with pytest.raises(Invalid, match="--replicas"):
            set_up(parse_url(keyspace.url), replicas=999)


def test_setup_finishes_what_was_cut_short_and_refuses_a_newer_format(cql_keyspace, url, cql_settings, tmp_path):
    commands = Server(tmp_path / "data", **cql_settings)
    cql_keyspace.execute("DELETE FROM formats WHERE part = 0 AND version = %s", FORMAT_VERSION)
    assert f"has format {FORMAT_VERSION}" in commands.run("store", "setup").stdout
    assert set_up(parse_url(url)) == FORMAT_VERSION
    cql_keyspace.execute("INSERT INTO formats (part, version) VALUES (0, 999)")
    try:
        for use in (CqlStore, set_up):
            with pytest.raises(NotAllowed, match="upgrade homefeed"):
                use(parse_url(url))
    finally:
        cql_keyspace.execute("DELETE FROM formats WHERE part = 0 AND version = 999")


async def test_broken_connections_are_unavailable_and_then_mend(store):
    await store.documents.swap("name", None, b"value")
    connections = [each for pool in store.database._session.get_pools() for each in pool.get_connections()]
    for connection in connections:
        connection._socket.shutdown(socket.SHUT_RDWR)
    answers = await asyncio.gather(*(store.documents.get("name") for _ in range(5)), return_exceptions=True)
    assert connections and all(answer == b"value" or isinstance(answer, Unavailable) for answer in answers), answers
    assert await eventually(lambda: store.documents.get("name"), ignoring=Unavailable) == b"value"

"""TLS to the store, which a proxy in front of the tests' server provides."""

import select
import socket
import ssl
from contextlib import suppress
from socketserver import ThreadingTCPServer
from threading import Thread

import pytest

from feed_storage.errors import Unavailable
from feed_storage.store.cql.connection import connect
from feed_storage.store.cql_url import parse_url
from tests.certificates import self_signed


@pytest.fixture
def ask(cql_server, tmp_path):
    """Runs a query at `localhost`, whose certificate is valid for the given name."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)

    def forward(request, *_):
        with (
            suppress(OSError),
            context.wrap_socket(request, server_side=True) as client,
            socket.create_connection(parse_url(cql_server).hosts[0]) as store,
        ):
            other = {client: store, store: client}
            while data := (ready := select.select([client, store], [], [])[0][0]).recv(1 << 16):
                other[ready].sendall(data)

    def ask(valid_for, is_trusted=True):
        certificate, key = self_signed(tmp_path, "node", valid_for)
        context.load_cert_chain(certificate, key)
        authority = certificate if is_trusted else self_signed(tmp_path, "other", valid_for)[0]
        session = connect(parse_url(f"cql://localhost:{proxy.server_address[1]}/a?tls=true&ca={authority}&timeout=60"))
        with session.cluster:
            return session.execute("SELECT key FROM system.local").one()

    with ThreadingTCPServer(("127.0.0.1", 0), forward) as proxy:
        Thread(target=proxy.serve_forever, args=[0.01]).start()
        yield ask
        proxy.shutdown()


@pytest.mark.parametrize("valid_for", ["DNS:localhost", "IP:127.0.0.1"])
def test_a_certificate_may_name_the_host_of_the_url_or_the_address_of_the_node(ask, valid_for):
    assert ask(valid_for) == ("local",)


@pytest.mark.parametrize(("valid_for", "is_trusted"), [("DNS:other.test", True), ("DNS:localhost", False)])
def test_a_certificate_for_another_name_or_from_another_authority_is_refused(ask, valid_for, is_trusted):
    with pytest.raises(Unavailable, match="certificate verify failed"):
        ask(valid_for, is_trusted)

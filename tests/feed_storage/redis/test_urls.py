from contextlib import closing

import pytest

from feed_storage.errors import Invalid
from feed_storage.redis.connection import Connection, RedisDown
from feed_storage.redis.url import parse_url
from tests.certificates import self_signed
from tests.ports import free_port
from tests.redis_servers import RedisServer


@pytest.fixture
def port(tmp_path):
    with RedisServer(tmp_path) as server:
        server.call("ACL", "SETUSER", "feed", "on", ">p@ss/word", "+@all")
        yield server.port


async def test_a_url_gives_the_user_password_and_database(port):
    for rest in ("/3", "?db=3"):
        connection = await Connection.open(f"redis://feed:p%40ss%2Fword@127.0.0.1:{port}{rest}", 10)
        assert {b"db=3", b"user=feed"} <= set((await connection.call("CLIENT", "INFO")).split())
        connection.close()
    with pytest.raises(RedisDown, match="WRONGPASS"):
        await Connection.open(f"redis://feed:wrong@127.0.0.1:{port}", 10)


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    """A Redis that asks for a client certificate, and whose own is for `localhost`. Yields its port and the pairs."""
    folder, port = tmp_path_factory.mktemp("tls"), free_port()
    server, client = (self_signed(folder, name, "DNS:localhost") for name in ("server", "client"))
    files = ["--tls-cert-file", server[0], "--tls-key-file", server[1], "--tls-ca-cert-file", client[0]]
    with RedisServer(folder, "--tls-port", port, *files):
        yield port, f"ssl_ca_certs={server[0]}", f"ssl_certfile={client[0]}&ssl_keyfile={client[1]}"


async def ping(url, member=None):
    with closing(await Connection.open(url, 10, member)) as connection:
        return await connection.call("PING")


async def test_a_private_authority_and_a_client_certificate(secured):
    port, authority, certificate = secured
    assert await ping(f"rediss://localhost:{port}?{authority}&{certificate}") == b"PONG"
    with pytest.raises(RedisDown, match=r"CERTIFICATE_VERIFY_FAILED.*ssl_ca_certs"):
        await ping(f"rediss://localhost:{port}?{certificate}")
    with pytest.raises(RedisDown, match="mismatch"):
        await ping(f"rediss://127.0.0.1:{port}?{authority}&{certificate}")
    with pytest.raises(RedisDown):
        await ping(f"rediss://localhost:{port}?{authority}")


async def test_a_member_of_a_cluster_may_show_the_certificate_of_the_urls_host(secured):
    port, authority, certificate = secured
    assert await ping(f"rediss://localhost:{port}?{authority}&{certificate}", ("127.0.0.1", port)) == b"PONG"
    with pytest.raises(RedisDown, match="mismatch"):
        await ping(f"rediss://other.invalid:{port}?{authority}&{certificate}", ("127.0.0.1", port))


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("redis://localhost?ssl_ca_certs=ca.pem", "must begin with rediss://"),
        ("rediss://localhost?ssl_ca_certs=absent.pem", "ssl_ca_certs must name PEM files.*absent.pem"),
        (f"rediss://localhost?ssl_certfile={__file__}", "ssl_certfile must name PEM files"),
        ("rediss://localhost?ssl_keyfile=key.pem", "needs ssl_certfile"),
        ("redis://:pass/word@localhost", "percent-encode the password$"),
    ],
)
def test_a_mistake_in_the_url_is_named(url, cause):
    with pytest.raises(Invalid, match=cause):
        parse_url(url)

"""A deployment with everything on: any address, TLS, client certificates, keys and a ranker apart."""

import ssl

import grpc
import httpx
import pytest

import homefeed
from feed_server.api.access.tls import Tls
from feed_server.app.access import channel_credentials, endpoint
from feed_server.app.settings import Settings
from feed_storage.errors import Invalid
from feed_tools.cli.channel import open_channel
from homefeed.v1.model_pb2_grpc import ModelServiceStub
from tests.certificates import self_signed
from tests.guarded import bearer, guarded, install_outside_clients, output_of
from tests.serving import HOMEFEED, Server
from tests.waiting import PATIENCE, eventually


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    """Two certificates with their keys, each its own authority."""
    install_outside_clients()
    folder = tmp_path_factory.mktemp("certificates")
    return {name: self_signed(folder, name, "IP:127.0.0.1") for name in ("ours", "stranger")}


async def status_over_https(app, authority, pair):
    context = ssl.create_default_context(cafile=authority)
    if pair:
        context.load_cert_chain(*pair)
    async with httpx.AsyncClient(verify=context, timeout=PATIENCE, trust_env=False) as http:
        return (await http.get(f"{app.url}/v1/feed?viewerId=viewer", headers=bearer(app.key))).status_code


async def test_tls_alone_asks_for_no_certificate_and_takes_no_plain_text(tmp_path, pairs):
    certificate, key = pairs["ours"]
    async with guarded(tmp_path, tls_cert=certificate, tls_key=key) as app:
        assert await status_over_https(app, certificate, None) == 200
        credentials = grpc.ssl_channel_credentials(certificate.read_bytes())
        await app.client(api_key=app.key, credentials=credentials).follow("viewer", "author")
        with pytest.raises(homefeed.Unavailable):
            await app.backend.follow("viewer", "author")
        with pytest.raises(httpx.TransportError):
            await app.http.get(app.url.replace("https", "http") + "/healthz")


async def test_with_client_certificates_only_their_holders_get_in(tmp_path, pairs):
    certificate, key = pairs["ours"]
    tls = {"tls_cert": certificate, "tls_key": key, "tls_client_ca": certificate, "tls_ca": certificate}
    async with (
        guarded(tmp_path / "data", host="0.0.0.0", roles=("ranker",), **tls) as ranker,
        guarded(tmp_path / "data", locked=False, host="0.0.0.0", ranker_address=ranker.address, **tls) as app,
    ):
        app.key = ranker.key
        client = app.client(api_key=app.key, credentials=channel_credentials(app.core.settings))
        await client.create_post("viewer")

        async def is_ranked():
            return (await client.feed_page("viewer")).model_version

        await eventually(is_ranked)
        assert await status_over_https(app, certificate, pairs["ours"]) == 200
        for pair in (None, pairs["stranger"]):
            with pytest.raises((httpx.TransportError, ssl.SSLError)):
                await status_over_https(app, certificate, pair)
            shown = [file.read_bytes() for file in reversed(pair or ())]
            credentials = grpc.ssl_channel_credentials(certificate.read_bytes(), *shown)
            with pytest.raises(homefeed.Unavailable):
                await app.client(api_key=app.key, credentials=credentials).follow("viewer", "author")

        # A command finds its key and certificates in the environment.
        env = Server(tmp_path / "unused", api_key=app.key, **tls).env
        assert "default" in await output_of(HOMEFEED, "model", "list", "--server", app.address, env=env)
        async with open_channel(Settings(api_key=app.key, **tls), app.address) as channel:
            assert await ModelServiceStub(channel).AddModel([]).code() == grpc.StatusCode.INVALID_ARGUMENT


def test_half_a_pair_or_the_wrong_file_is_named(pairs):
    certificate, key = pairs["ours"]
    with pytest.raises(Invalid, match="TLS needs both"):
        endpoint(Settings(tls_client_ca=certificate), 0)
    with pytest.raises(Invalid, match="tls_cert and tls_key"):
        Tls(certificate, pairs["stranger"][1]).for_grpc()
    with pytest.raises(Invalid, match="tls_client_ca"):
        Tls(certificate, key, client_ca=key).for_http()

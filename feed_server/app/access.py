"""Builds the gate, and reads from the settings how to listen and how to call another process."""

import asyncio
import hmac
import secrets

import grpc

from feed_server.api.access.endpoint import Endpoint, is_loopback
from feed_server.api.access.gate import PEER_PREFIX, SWEEP_SECONDS, Gate
from feed_server.api.access.keys import REFRESH_SECONDS, ApiKeys
from feed_server.api.access.quotas import SHARE_SECONDS, KeyQuotas, ViewerQuotas
from feed_server.api.access.tls import Tls
from feed_server.api.access.tokens import Tokens
from feed_server.app.core import Core
from feed_server.app.settings import Settings
from feed_server.community.accounts import recently_erased
from feed_storage.errors import Invalid, NotAllowed
from feed_storage.store.contract import first_written
from feed_storage.tasks import until_next


async def open_gate(core: Core) -> Gate:
    settings, clock = core.settings, core.clock
    keys = ApiKeys(core.store.documents, clock)
    await keys.refresh()
    if not keys.are_required and not is_loopback(settings.host):
        raise NotAllowed(f"setting host: anyone could call {settings.host}; first run `homefeed key create`")
    secret = settings.token_secret.get_secret_value().encode() if settings.token_secret else None
    tokens = Tokens(secret or await _shared_secret(core, b"tokens"), clock)
    quotas = KeyQuotas(core.redis, clock)
    erased = recently_erased.RecentlyErased(core.store, clock)
    await erased.refresh()
    gate = Gate(keys, tokens, erased, await peer_key(core), quotas, ViewerQuotas(settings.viewer_quota, clock), clock)

    async def share_quotas() -> bool:
        await quotas.share(keys.live.values())
        if any(key.quota for key in keys.live.values()):
            return False
        # With nothing to share, an idle server need not wake more often than its keys can change.
        await asyncio.sleep(until_next(REFRESH_SECONDS))
        return True

    core.tasks.repeat(keys.refresh, REFRESH_SECONDS)
    core.tasks.repeat(erased.refresh, recently_erased.REFRESH_SECONDS)
    core.tasks.repeat(share_quotas, SHARE_SECONDS)
    core.tasks.repeat(gate.sweep, SWEEP_SECONDS)
    return gate


async def peer_key(core: Core) -> str:
    """What a server shows its ranker. Both read it from the store, so making the first key cuts neither off."""
    return PEER_PREFIX + (await _shared_secret(core, b"peers")).hex()


def endpoint(settings: Settings, port: int, shared: bool = False) -> Endpoint:
    if settings.tls_cert and settings.tls_key:
        return Endpoint(port, settings.host, Tls(settings.tls_cert, settings.tls_key, settings.tls_client_ca), shared)
    if settings.tls_cert or settings.tls_key or settings.tls_client_ca:
        raise Invalid("settings tls_cert and tls_key: TLS needs both")
    return Endpoint(port, settings.host, None, shared)


async def _shared_secret(core: Core, purpose: bytes) -> bytes:
    root = await first_written(core.store.documents, "access_secret", secrets.token_bytes(32))
    return hmac.digest(root, purpose, "sha256")


def api_key(settings: Settings) -> str | None:
    return settings.api_key.get_secret_value() if settings.api_key else None


def channel_credentials(settings: Settings) -> grpc.ChannelCredentials | None:
    """Any TLS setting turns it on. The process's own certificate is shown to a server that asks for one."""
    pems = [file.read_bytes() if file else None for file in (settings.tls_ca, settings.tls_key, settings.tls_cert)]
    return grpc.ssl_channel_credentials(*pems) if any(pems) else None

"""The whole server on the test's own event loop, on both protocols, with keys."""

import asyncio
import fcntl
import json
import subprocess
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

import httpx

import homefeed
from feed_server.api.access.caller import Scope
from feed_server.api.access.keys import ApiKeys
from feed_server.app.core import Core, open_core
from feed_server.app.serving import serve
from feed_server.app.settings import Settings
from feed_server.processes import Role
from tests.in_process import MovableClock
from tests.waiting import PATIENCE, PATIENT, eventually

ROOT = Path(__file__).parents[1]
SECRET = "a secret that only these tests use"


def bearer(secret):
    return {"authorization": f"Bearer {secret}"} if secret else {}


@dataclass
class Guarded:
    core: Core
    clock: MovableClock
    keys: ApiKeys
    address: str
    url: str
    # Neither sends a key.
    http: httpx.AsyncClient
    closing: AsyncExitStack
    # Has every scope.
    key: str = ""
    backend: homefeed.AsyncClient = field(init=False)

    def client(self, **options):
        client = homefeed.AsyncClient(self.address, timeout=PATIENCE, retry=False, **options)
        self.closing.push_async_callback(client.close)
        return client

    async def new_key(self, name, *scopes, quota=0):
        """Returns once the server knows it, and has spent none of its quota."""
        secret = await self.keys.create(name, scopes or list(Scope), quota)
        witness = await self.keys.create(f"{name}.witness", [Scope.READ])

        async def is_known():
            response = await self.http.get("/v1/follows?accountId=nobody", headers=bearer(witness))
            return response.status_code == 200

        await eventually(is_known)
        return secret

    async def token(self, viewer, seconds=0, key=None):
        asked = {"viewerId": viewer, "lifetimeSeconds": seconds}
        response = await self.http.post("/v1/tokens", json=asked, headers=bearer(key or self.key))
        assert response.status_code == 201, response.text
        return response.json()["token"]

    async def protect(self, account):
        asked = {"accountId": account, "protected": True}
        (await self.http.patch("/v1/account", json=asked, headers=bearer(self.key))).raise_for_status()


@asynccontextmanager
async def guarded(data_dir, *, locked=True, roles=(), **settings):
    clock, urls = MovableClock(), []
    settings = Settings(data_dir=data_dir, grpc_port=0, http_port=0, **PATIENT | {"token_secret": SECRET} | settings)
    async with AsyncExitStack() as stack:
        core = await stack.enter_async_context(open_core(settings, clock))
        keys = ApiKeys(core.store.documents, clock)
        key = await keys.create("backend", list(Scope)) if locked else ""
        address = await stack.enter_async_context(serve(core, list(map(Role, roles)), on_http=urls.append))
        # A ranker alone has no URL.
        address, url = (each.replace("0.0.0.0", "127.0.0.1") for each in (address, "".join(urls)))
        http = await stack.enter_async_context(httpx.AsyncClient(base_url=url, timeout=PATIENCE, trust_env=False))
        app = Guarded(core, clock, keys, address, url, http, stack, key)
        app.backend = app.client(api_key=key)
        yield app


async def events(response):
    """Server-sent events, each as its fields. A heartbeat has only the field with no name."""
    event = {}
    async for line in response.aiter_lines():
        if line:
            name, _, value = line.partition(":")
            event[name] = json.loads(value) if name == "data" else value.strip()
        else:
            yield event
            event = {}


def install_outside_clients():
    script = ROOT / "scripts/outside-clients.sh"
    with script.open() as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        subprocess.run(["sh", script], check=True)


async def output_of(*command, **options):
    """Runs a program while the server goes on answering."""
    done = await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout

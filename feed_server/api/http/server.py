"""An HTTP server on the process's own event loop."""

import asyncio
import errno
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress

import uvicorn
from starlette.types import ASGIApp

from feed_server.api.access.endpoint import Endpoint
from feed_server.api.http.connections import HttpConnection
from feed_storage.errors import Conflict, Invalid
from feed_storage.tasks import until_next

_DRAIN_SECONDS = 10
# Longer than load balancers keep an idle connection, so that they never reuse one just as it is closed.
_KEEP_ALIVE_SECONDS = 75
# Open streams count too.
_CONNECTIONS = 50_000
_BACKLOG = 4096


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.stopping = asyncio.Event()

    async def main_loop(self) -> None:
        """Uvicorn's loop polls for shutdown ten times a second. This one wakes once a second, only to update `Date`."""
        while not self.stopping.is_set():
            await self.on_tick(0)
            with suppress(TimeoutError):
                await asyncio.wait_for(self.stopping.wait(), until_next(1))

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leaves signal handling to the process instead of Uvicorn."""
        yield


class HttpListener:
    """A bound port, which starts to answer requests when `serving` is entered."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._ssl = endpoint.tls.for_http() if endpoint.tls else None
        self._server: _Server | None = None
        family = socket.AF_INET6 if ":" in endpoint.host else socket.AF_INET
        try:
            self._socket = socket.create_server(
                (endpoint.host, endpoint.port),
                family=family,
                backlog=_BACKLOG,
                reuse_port=endpoint.shared,
                dualstack_ipv6=endpoint.host == "::",
            )
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                taken = f"port {endpoint.port} is taken: stop what is using it, or set HOMEFEED_HTTP_PORT"
                raise Conflict(taken) from error
            raise Invalid(f"settings host and http_port: {error.strerror}") from error
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.port: int = self._socket.getsockname()[1]
        self.url = f"{'https' if self._ssl else 'http'}://{endpoint.address(self.port)}"

    def close(self) -> None:
        self._socket.close()

    def stop_accepting(self) -> None:
        if self._server:
            self._server.stopping.set()

    @asynccontextmanager
    async def serving(self, app: ASGIApp) -> AsyncIterator[None]:
        """On leaving, refuses new requests and lets those in flight finish."""
        config = uvicorn.Config(
            app,
            http=HttpConnection,
            ws="none",
            lifespan="off",
            interface="asgi3",
            log_config=None,
            log_level="error",
            # A URL may hold a token.
            access_log=False,
            proxy_headers=False,
            server_header=False,
            backlog=_BACKLOG,
            limit_concurrency=_CONNECTIONS,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=_DRAIN_SECONDS,
        )
        config.load()
        config.ssl = self._ssl
        self._server = _Server(config)
        running = asyncio.create_task(self._server.serve([self._socket]))
        try:
            yield
        finally:
            self.stop_accepting()
            await running

"""Builds the HTTP apps: a server's own, and the one that serves only `/metrics` for any role."""

from collections.abc import Sequence
from contextlib import AsyncExitStack, closing

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from feed_server.api.access.calls import Call
from feed_server.api.access.gate import Gate
from feed_server.api.access.rules import Rule
from feed_server.api.console.routes import console_routes
from feed_server.api.http.app import WebApp
from feed_server.api.http.origins import Origins
from feed_server.api.http.server import HttpListener
from feed_server.app.access import endpoint, open_gate
from feed_server.app.core import Core
from feed_server.app.monitoring import Monitoring
from feed_server.monitoring.prometheus import CONTENT_TYPE
from feed_storage.errors import Conflict
from feed_storage.records.ids import id_at

_ANY_KEY = Rule(frozenset())


def open_web(
    core: Core, gate: Gate, calls: Sequence[Call], monitoring: Monitoring, media: Sequence[BaseRoute] = ()
) -> WebApp:
    # Starlette routes, outside /v1/, tried in this order. Each is open to anyone unless it calls `gate.admit`.
    plain_routes: list[BaseRoute] = [metrics_route(monitoring, gate), *media, *console_routes()]
    origins = Origins(core.settings.allowed_origins, core.settings.allowed_hosts, lambda: gate.keys.are_required)
    return WebApp(calls, gate, origins, lambda: id_at(core.clock()) - 1, plain_routes)


def metrics_route(monitoring: Monitoring, gate: Gate) -> Route:
    async def metrics(request: Request) -> Response:
        gate.admit(_ANY_KEY, request.headers.get("authorization", ""))
        return Response(await monitoring.metrics(), media_type=CONTENT_TYPE)

    return Route("/metrics", metrics)


async def serve_metrics(stack: AsyncExitStack, monitoring: Monitoring, gate: Gate | None, shared: bool = False) -> None:
    """Until the stack closes, if there is a metrics port."""
    core, settings = monitoring.core, monitoring.core.settings
    if not (port := settings.metrics_port):
        return
    guard = gate or await open_gate(core)
    try:
        listener = stack.enter_context(closing(HttpListener(endpoint(settings, port, shared))))
    except Conflict as error:
        raise Conflict(f"port {port} is taken: stop what is using it, or change HOMEFEED_METRICS_PORT") from error
    origins = Origins((), settings.allowed_hosts, lambda: guard.keys.are_required)
    app = WebApp([], guard, origins, lambda: 0, [metrics_route(monitoring, guard)])
    await stack.enter_async_context(listener.serving(app))

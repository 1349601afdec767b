"""Builds the HTTP app, with the routes that are not calls of the API."""

from collections.abc import Sequence

from starlette.routing import BaseRoute

from feed_server.api.access.calls import Call
from feed_server.api.access.gate import Gate
from feed_server.api.console.routes import console_routes
from feed_server.api.http.app import WebApp
from feed_server.api.http.origins import Origins
from feed_server.app.core import Core
from feed_server.app.metrics_route import metrics_route
from feed_server.app.monitoring import Monitoring
from feed_storage.records.ids import id_at


def open_web(
    core: Core, gate: Gate, calls: Sequence[Call], monitoring: Monitoring, media: Sequence[BaseRoute] = ()
) -> WebApp:
    # Starlette routes, outside /v1/, tried in this order. Each is open to anyone unless it calls `gate.admit`.
    plain_routes: list[BaseRoute] = [metrics_route(monitoring, gate), *media, *console_routes()]
    origins = Origins(core.settings.allowed_origins, core.settings.allowed_hosts, lambda: gate.keys.are_required)
    return WebApp(calls, gate, origins, lambda: id_at(core.clock()) - 1, plain_routes)

"""`homefeed ranker`: the ranker as a process of its own."""

from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, Annotated

import typer

from feed_tools.cli.running import out, with_core

if TYPE_CHECKING:
    from feed_server.app.core import Core

app = typer.Typer()


@app.command()
def ranker(port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 50052) -> None:
    """Rank for servers that name this process in HOMEFEED_RANKER_ADDRESS, until stopped."""

    async def serve(core: "Core") -> None:
        from feed_server.api.access.calls import calls_of
        from feed_server.api.grpc.metered import meter
        from feed_server.api.grpc.ranker import RankerService
        from feed_server.api.grpc.server import Listener
        from feed_server.app.access import endpoint, open_gate
        from feed_server.app.features import open_features
        from feed_server.app.monitoring import open_monitoring
        from feed_server.app.ranking import open_local_ranker, store_id
        from feed_server.app.web import serve_metrics
        from feed_server.processes import Role, stop_requested
        from feed_storage.errors import Conflict
        from feed_storage.records.clock import SECOND

        stop, gate = stop_requested(), await open_gate(core)
        try:
            listener = Listener.bind(endpoint(core.settings, port))
        except Conflict as error:
            raise Conflict(f"port {port} is taken: stop what is using it, or give another --port") from error
        features = await open_features(core)
        local = await open_local_ranker(core, features.online)
        monitoring = open_monitoring(core, features, [Role.RANKER])
        service = RankerService(local, store_id(core), core.settings.rank_deadline_ms / SECOND)
        meter([service], gate, core.meters, monitoring.traces)
        async with AsyncExitStack() as stack, listener.serving(calls_of([service]), gate):
            await serve_metrics(stack, monitoring, gate)
            out.print(f"Ranking on {listener.address}")
            await stop.wait()

    with_core(serve)

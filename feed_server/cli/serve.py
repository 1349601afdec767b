"""`homefeed serve`."""

from typing import TYPE_CHECKING

import typer

from feed_server.cli.running import with_core

if TYPE_CHECKING:
    from feed_server.app.core import Core

app = typer.Typer()


@app.command()
def serve() -> None:
    """Serve feeds over gRPC until stopped."""

    async def work(core: "Core") -> None:
        from feed_server.app import serving
        from feed_server.app.signals import stop_requested

        stop = stop_requested()
        async with serving.serve(core) as address:
            print(f"Serving gRPC on {address}", flush=True)
            await stop.wait()

    with_core(work)

"""`homefeed serve` and `homefeed worker`."""

from typing import TYPE_CHECKING, Annotated

import typer

from feed_server.app.roles import Role
from feed_server.cli.running import with_core

if TYPE_CHECKING:
    from feed_server.app.core import Core

app = typer.Typer()


@app.command()
def serve(
    role: Annotated[
        list[Role] | None, typer.Option(help="Play only this part; may be repeated. By default, server and worker.")
    ] = None,
) -> None:
    """Serve feeds until stopped."""

    async def work(core: "Core") -> None:
        from feed_server.app import serving
        from feed_server.app.signals import stop_requested

        stop = stop_requested()
        urls: list[str] = []
        async with serving.serve(core, role or (), on_http=urls.append) as address:
            first = f"Serving gRPC on {address}" if address else "Working"
            print(first, *(f"Serving HTTP on {url}" for url in urls), sep="\n", flush=True)
            await stop.wait()

    with_core(work)


@app.command()
def worker() -> None:
    """Deliver posts and update features until stopped. Short for `serve --role worker`."""
    serve([Role.WORKER])

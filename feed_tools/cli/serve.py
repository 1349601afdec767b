"""`homefeed serve` and `homefeed worker`."""

from contextlib import nullcontext
from typing import TYPE_CHECKING, Annotated

import typer

from feed_server.processes import Role
from feed_storage.errors import Invalid
from feed_tools.cli.running import with_core

if TYPE_CHECKING:
    from feed_server.app.core import Core

app = typer.Typer()


@app.command()
def serve(
    role: Annotated[
        list[Role] | None, typer.Option(help="Play only this part; may be repeated. By default, server and worker.")
    ] = None,
    workers: Annotated[int, typer.Option(min=1, max=256, help="Server processes; one for each core.")] = 1,
    sibling: Annotated[bool, typer.Option("--sibling", hidden=True)] = False,
) -> None:
    """Serve feeds until stopped."""
    if workers > 1 and role and (Role.SERVER not in role or Role.RANKER in role):
        raise Invalid("--workers: adds server processes; start workers and rankers as commands of their own")

    async def work(core: "Core") -> None:
        from feed_server.app import serving
        from feed_server.processes import stop_requested
        from feed_tools.cli.siblings import check_ports_are_free, siblings, stop_with_parent

        stop = stop_requested()
        if sibling:
            stop_with_parent(stop)
        if workers > 1:
            check_ports_are_free(core.settings)
        urls: list[str] = []
        async with (
            serving.serve(core, role or (), on_http=urls.append, shared=sibling or workers > 1) as address,
            siblings(workers - 1, address or "", urls[0]) if workers > 1 else nullcontext(),
        ):
            first = f"Serving gRPC on {address}" if address else "Working"
            print(first, *(f"Serving HTTP on {url}" for url in urls), sep="\n", flush=True)
            await stop.wait()

    with_core(work, may_begin=True)


@app.command()
def worker() -> None:
    """Deliver posts and update features until stopped. Short for `serve --role worker`."""
    serve([Role.WORKER])

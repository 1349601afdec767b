"""`homefeed simulate`: generated viewers use the gRPC API."""

import asyncio
from typing import Annotated

import typer

from feed_storage.errors import FeedError
from feed_tools.cli.running import Json, err, out, print_json

app = typer.Typer()

_PATIENCE_SECONDS = 60


@app.command()
def simulate(
    viewers: Annotated[int, typer.Option(min=1, max=100_000, help="How many viewers.")] = 300,
    rounds: Annotated[int, typer.Option(min=1, help="In each, authors post and every viewer reads a page.")] = 2,
    seed: Annotated[int | None, typer.Option(help="Of posts and reactions; by default a new one each time.")] = None,
    server: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="By default the data directory's, started if need be.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Have generated viewers with known tastes read and react. Refuses a store that holds real data."""
    counts = asyncio.run(_run(server, viewers, rounds, seed))
    if as_json:
        return print_json({"simulated": True, "viewers": viewers} | {f"{name}s": n for name, n in counts.items()})
    out.print(f"Simulated {viewers:,} viewers: {', '.join(f'{n:,} {name}s' for name, n in counts.items())}.")
    return out.print("All of it is generated, and says nothing about real people.")


async def _run(server: str | None, viewers: int, rounds: int, seed: int | None) -> dict[str, int]:
    import homefeed
    from feed_server.app.access import api_key, channel_credentials
    from feed_server.app.settings import read_settings
    from feed_tools.cli.traffic_target import traffic_target
    from feed_tools.simulation.traffic import Traffic

    settings = read_settings()
    key, credentials = api_key(settings), channel_credentials(settings)
    async with (
        traffic_target(settings, server) as address,
        homefeed.AsyncClient(address, timeout=_PATIENCE_SECONDS, credentials=credentials, api_key=key) as client,
    ):
        try:
            traffic = Traffic(client, viewers, seed)
            await traffic.follow()
            for number in range(1, rounds + 1):
                err.print(f"Simulating round {number} of {rounds} ...")
                await traffic.round()
        except TimeoutError:
            raise FeedError(f"the server at {address} is not delivering posts; see `homefeed status`") from None
        return traffic.counts

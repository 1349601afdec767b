"""`homefeed simulate`: generated viewers use the gRPC API."""

import asyncio
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from feed_server.cli.running import Json, err, out, print_json, with_core
from feed_storage.errors import FeedError, Invalid

if TYPE_CHECKING:
    from feed_server.app.core import Core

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

    async def on_data_directory(core: "Core") -> dict[str, int]:
        from feed_server.app.roles import Role
        from feed_server.app.server_lock import is_running
        from feed_server.app.serving import serve
        from feed_server.experiments.generated import check_only_generated

        await check_only_generated(core.store.accounts)
        if not is_running(core.settings.data_dir, Role.SERVER):
            async with serve(replace(core, settings=core.settings.model_copy(update={"grpc_port": 0}))) as address:
                return await _run(str(address), viewers, rounds, seed)
        if not core.settings.grpc_port:
            raise Invalid("--server: give the running server's address, since HOMEFEED_GRPC_PORT is 0")
        return await _run(f"127.0.0.1:{core.settings.grpc_port}", viewers, rounds, seed)

    counts = asyncio.run(_run(server, viewers, rounds, seed)) if server else with_core(on_data_directory)
    if as_json:
        return print_json({"simulated": True, "viewers": viewers} | {f"{name}s": n for name, n in counts.items()})
    out.print(f"Simulated {viewers:,} viewers: {', '.join(f'{n:,} {name}s' for name, n in counts.items())}.")
    return out.print("All of it is generated, and says nothing about real people.")


async def _run(address: str, viewers: int, rounds: int, seed: int | None) -> dict[str, int]:
    import homefeed
    from feed_server.app.dialing import api_key, channel_credentials, open_channel
    from feed_server.app.settings import read_settings
    from feed_server.simulation.traffic import Traffic
    from homefeed.errors import translated
    from homefeed.v1.experiment_pb2 import CheckOnlyGeneratedRequest
    from homefeed.v1.experiment_pb2_grpc import ExperimentServiceStub

    settings = read_settings()
    key, credentials = api_key(settings), channel_credentials(settings)
    try:
        # Only the server knows which store is behind an address.
        async with open_channel(settings, address) as channel:
            with translated():
                check = ExperimentServiceStub(channel).CheckOnlyGenerated
                await check(CheckOnlyGeneratedRequest(), timeout=_PATIENCE_SECONDS)
        async with homefeed.AsyncClient(
            address, timeout=_PATIENCE_SECONDS, credentials=credentials, api_key=key
        ) as client:
            traffic = Traffic(client, viewers, seed)
            await traffic.follow()
            for number in range(1, rounds + 1):
                err.print(f"Simulating round {number} of {rounds} ...")
                await traffic.round()
            return traffic.counts
    except homefeed.HomefeedError as error:
        raise FeedError(f"the server at {address}: {error}") from error
    except TimeoutError:
        raise FeedError(f"the server at {address} is not delivering posts; see `homefeed status`") from None

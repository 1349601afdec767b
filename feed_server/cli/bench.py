"""`homefeed bench`: how much load a server takes on this hardware."""

from typing import TYPE_CHECKING, Annotated

import typer

from feed_server.cli.running import Json, err, out, print_json
from feed_storage.errors import FeedError, Invalid

if TYPE_CHECKING:
    from feed_server.simulation.load_steps import Step

app = typer.Typer()

_PATIENCE_SECONDS = 60
_CALL_SECONDS = 10


@app.command()
def bench(
    server: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="A running server; by default this machine's.")
    ] = None,
    accounts: Annotated[int, typer.Option(min=4, max=5000, help="Generated accounts to act as.")] = 200,
    rate: Annotated[int, typer.Option(min=1, help="Calls a second in the first step.")] = 25,
    max_rate: Annotated[int, typer.Option(min=1, max=100_000, help="No step goes beyond this.")] = 5000,
    seconds: Annotated[float, typer.Option(min=0.1, max=600, help="Of each step.")] = 6,
    as_json: Json = False,
) -> None:
    """Load a server at rising rates until it falls behind. Refuses a store that holds real data."""
    import uvloop

    from feed_server.cli.tables import table
    from feed_server.simulation.load_steps import HEADINGS, highest_rate, verdict

    if rate > max_rate:
        raise Invalid("--rate: must be at most --max-rate")
    steps = uvloop.run(_run(server, accounts, rate, max_rate, seconds))
    if as_json:
        return print_json({"highest_rate": highest_rate(steps), "steps": [step.as_json() for step in steps]})
    out.print(table(list(HEADINGS), [step.cells() for step in steps]))
    return out.print(verdict(steps), soft_wrap=True)


async def _run(address: str | None, accounts: int, rate: int, max_rate: int, seconds: float) -> list["Step"]:
    import homefeed
    from feed_server.app.dialing import api_key, channel_credentials, open_channel
    from feed_server.app.settings import read_settings
    from feed_server.simulation.load import Load, connections
    from feed_server.simulation.load_population import Population
    from homefeed.errors import translated
    from homefeed.v1 import experiment_pb2, experiment_pb2_grpc

    settings, steps = read_settings(), []
    if not (address or settings.grpc_port):
        raise Invalid("--server: give the running server's address, since HOMEFEED_GRPC_PORT is 0")
    address = address or f"127.0.0.1:{settings.grpc_port}"
    key, credentials = api_key(settings), channel_credentials(settings)
    try:
        async with (
            open_channel(settings, address) as channel,
            connections(address, timeout=_CALL_SECONDS, credentials=credentials, api_key=key) as clients,
        ):
            with translated():
                await experiment_pb2_grpc.ExperimentServiceStub(channel).CheckOnlyGenerated(
                    experiment_pb2.CheckOnlyGeneratedRequest(), timeout=_PATIENCE_SECONDS
                )
            err.print(f"Generating {accounts:,} accounts, and warming their feeds ...")
            load = Load(clients, await Population.generate(clients[0], accounts))
            await load.warm()
            async for step in load.rising(rate, max_rate, seconds):
                err.print(f"{step.rate:,.0f} calls a second: p99 {step.latency_ms(0.99):,.0f} ms")
                steps.append(step)
    except homefeed.HomefeedError as error:
        raise FeedError(f"the server at {address}: {error}") from error
    return steps

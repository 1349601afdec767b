"""`homefeed bench`: how much load a server takes on this hardware."""

from typing import TYPE_CHECKING, Annotated

import typer

from feed_storage.errors import Invalid
from feed_tools.cli.running import Json, err, out, print_json

if TYPE_CHECKING:
    from feed_tools.simulation.load_steps import Step

app = typer.Typer()

_CALL_SECONDS = 10


@app.command()
def bench(
    server: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="By default the data directory's, started if need be.")
    ] = None,
    accounts: Annotated[int, typer.Option(min=4, max=5000, help="Generated accounts to act as.")] = 200,
    rate: Annotated[int, typer.Option(min=1, help="Calls a second in the first step.")] = 25,
    max_rate: Annotated[int, typer.Option(min=1, max=100_000, help="No step goes beyond this.")] = 5000,
    seconds: Annotated[float, typer.Option(min=0.1, max=600, help="Of each step.")] = 6,
    as_json: Json = False,
) -> None:
    """Load a server at rising rates until it falls behind. Refuses a store that holds real data."""
    import uvloop

    from feed_tools.cli.tables import table
    from feed_tools.simulation.load_steps import HEADINGS, highest_rate, verdict

    if rate > max_rate:
        raise Invalid("--rate: must be at most --max-rate")
    steps = uvloop.run(_run(server, accounts, rate, max_rate, seconds))
    if as_json:
        return print_json({"highest_rate": highest_rate(steps), "steps": [step.as_json() for step in steps]})
    out.print(table(list(HEADINGS), [step.cells() for step in steps]))
    return out.print(verdict(steps), soft_wrap=True)


async def _run(server: str | None, accounts: int, rate: int, max_rate: int, seconds: float) -> list["Step"]:
    from feed_server.app.access import api_key, channel_credentials
    from feed_server.app.settings import read_settings
    from feed_tools.cli.traffic_target import traffic_target
    from feed_tools.simulation.load import Load, connections
    from feed_tools.simulation.load_population import Population

    settings, steps = read_settings(), []
    key, credentials = api_key(settings), channel_credentials(settings)
    async with (
        traffic_target(settings, server) as address,
        connections(address, timeout=_CALL_SECONDS, credentials=credentials, api_key=key) as clients,
    ):
        err.print(f"Generating {accounts:,} accounts, and warming their feeds ...")
        load = Load(clients, await Population.generate(clients[0], accounts))
        await load.warm()
        async for step in load.rising(rate, max_rate, seconds):
            err.print(f"{step.rate:,.0f} calls a second: p99 {step.latency_ms(0.99):,.0f} ms")
            steps.append(step)
    return steps

"""`homefeed key`: create, list and revoke API keys."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from feed_server.api.access.caller import Scope
from feed_tools.cli.running import Json, err, out, print_json, with_core
from feed_tools.cli.tables import table

if TYPE_CHECKING:
    from feed_server.api.access.keys import ApiKeys
    from feed_server.app.core import Core

T = TypeVar("T")

app = typer.Typer()
group = typer.Typer(
    help="Create and revoke API keys. After the first, every call needs a key or a token.", no_args_is_help=True
)
app.add_typer(group, name="key")


@group.command()
def create(
    name: Annotated[str, typer.Argument(help="Names its holder in the model history.")],
    scope: Annotated[list[Scope], typer.Option(help="May be repeated. None implies another.")],
    quota: Annotated[
        int, typer.Option(min=0, max=10**12, help="Calls a minute, on all servers together. 0 is no limit.")
    ] = 0,
    as_json: Json = False,
) -> None:
    """Print a new key. Only its hash is kept, so it can't be shown again."""
    secret = _with_keys(lambda keys: keys.create(name, scope, quota), changes=True, may_begin=True)
    if as_json:
        print_json({"name": name, "key": secret})
    else:
        print(secret)
        err.print("Keep this key: it can't be shown again. Send it as `Authorization: Bearer KEY`.", soft_wrap=True)


@group.command("list")
def list_keys(as_json: Json = False) -> None:
    """List the keys, without their secrets."""

    async def read(keys: "ApiKeys") -> "ApiKeys":
        await keys.refresh()
        return keys

    keys = _with_keys(read).all
    if as_json:
        print_json(
            [
                {"name": key.name, "id": key.id, "scopes": sorted(key.scopes), "quota": key.quota}
                | {"created": _time(key.created), "revoked": _time(key.revoked) or None}
                for key in keys
            ]
        )
    elif keys:
        rows = (
            (key.name, ", ".join(sorted(key.scopes)), str(key.quota or "any"), _time(key.created), _time(key.revoked))
            for key in keys
        )
        out.print(table(["Name", "Scopes", "Calls a minute", "Created", "Revoked"], rows))
    else:
        out.print("There are no keys, so any program on this machine may call. See `homefeed key create`.")


@group.command()
def revoke(name: str) -> None:
    """End a key, the viewer tokens that it minted, and their streams."""
    _with_keys(lambda keys: keys.revoke(name), changes=True)
    out.print(f"Revoked {name}.")


def _with_keys(work: Callable[["ApiKeys"], Awaitable[T]], *, changes: bool = False, may_begin: bool = False) -> T:
    from feed_server.api.access.keys import REFRESH_SECONDS, ApiKeys

    async def run(core: "Core") -> T:
        outcome = await work(ApiKeys(core.store.documents, core.clock))
        if changes:
            # So that the next command of a script finds the change in force.
            await asyncio.sleep(2 * REFRESH_SECONDS)
        return outcome

    return with_core(run, may_begin=may_begin)


def _time(milliseconds: int) -> str:
    return f"{datetime.fromtimestamp(milliseconds // 1000, UTC):%Y-%m-%dT%H:%M:%SZ}" if milliseconds else ""

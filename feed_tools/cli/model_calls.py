"""Where the `homefeed model` commands send their calls: to a server, or to the same code on the data directory."""

import asyncio
import getpass
import os
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated, TypeVar, cast

import typer

from feed_storage.errors import FeedError, Unavailable
from feed_tools.cli.running import with_core

if TYPE_CHECKING:
    from feed_server.api.grpc.models import ModelCalls
    from feed_server.app.core import Core

T = TypeVar("T")

Server = Annotated[
    str | None, typer.Option(metavar="HOST:PORT", help="Ask this server instead of using the data directory.")
]

_PATIENCE_SECONDS = 300


def actor() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        # A container's user often has a number and no name.
        return f"uid {os.getuid()}"


def with_models(server: str | None, call: Callable[["ModelCalls"], Awaitable[T]], *, reads_features: bool = True) -> T:
    """A call that checks no features works even while the user's Feast repository is broken."""
    if server:
        return asyncio.run(_on_server(server, call))

    async def on_data_directory(core: "Core") -> T:
        from feed_server.api.grpc.models import ModelCalls
        from feed_server.app.features import open_features, open_online
        from feed_server.app.ranking import open_model_admin

        online = (await open_features(core)).online if reads_features else open_online(core)
        return await call(ModelCalls(open_model_admin(core, online)))

    return with_core(on_data_directory)


async def _on_server(server: str, call: Callable[["ModelCalls"], Awaitable[T]]) -> T:
    import grpc

    from feed_server.app.settings import read_settings
    from feed_tools.cli.channel import open_channel
    from homefeed.v1.model_pb2_grpc import ModelServiceStub

    try:
        async with open_channel(read_settings(), server) as channel, asyncio.timeout(_PATIENCE_SECONDS):
            return await call(cast("ModelCalls", ModelServiceStub(channel)))
    except TimeoutError:
        raise Unavailable(f"--server {server}: no answer; `homefeed model history` shows what took effect") from None
    except grpc.aio.AioRpcError as error:
        if error.code() == grpc.StatusCode.UNAUTHENTICATED:
            raise FeedError(f"--server {server}: set HOMEFEED_API_KEY to an admin key that is in force") from error
        unreachable = error.code() in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.UNIMPLEMENTED)
        raise FeedError(f"--server {server}: {error.details()}" if unreachable else error.details()) from error

"""Finds the server to which `simulate` and `bench` send their generated traffic."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, nullcontext

from feed_server.app.settings import Settings
from feed_server.processes import Role, is_running, server_addresses
from feed_storage.errors import FeedError, Unavailable
from feed_tools.cli.channel import open_channel
from feed_tools.cli.siblings import child_server
from homefeed.errors import HomefeedError, translated
from homefeed.v1.experiment_pb2 import CheckOnlyGeneratedRequest
from homefeed.v1.experiment_pb2_grpc import ExperimentServiceStub

_START_SECONDS = 120
_CHECK_SECONDS = 60


@asynccontextmanager
async def traffic_target(settings: Settings, server: str | None) -> AsyncIterator[str]:
    """Yields the address of `server`, or of the data directory's. Refuses one whose store holds real data."""
    async with nullcontext(server) if server else _local_server(settings) as address:
        try:
            # Only the server knows which store is behind an address.
            async with open_channel(settings, address) as channel:
                with translated():
                    check = ExperimentServiceStub(channel).CheckOnlyGenerated
                    await check(CheckOnlyGeneratedRequest(), timeout=_CHECK_SECONDS)
            yield address
        except HomefeedError as error:
            raise FeedError(f"the server at {address}: {error}") from error


@asynccontextmanager
async def _local_server(settings: Settings) -> AsyncIterator[str]:
    """Yields the gRPC address of the server that is running, or else of one that runs until the block ends."""
    from feed_server.app.core import open_store
    from feed_server.experiments.generated import check_only_generated

    with closing(open_store(settings, may_begin=True)) as store:
        await check_only_generated(store.accounts)
    if address := await _running_server(settings):
        yield address
        return
    async with child_server(os.environ | {"HOMEFEED_GRPC_PORT": "0", "HOMEFEED_HTTP_PORT": "0"}) as (_, address):
        if not address:
            raise Unavailable("the server did not start: its reason is above")
        yield _reachable(address)


async def _running_server(settings: Settings) -> str | None:
    try:
        async with asyncio.timeout(_START_SECONDS):
            # A server holds the directory for a moment before it has an address.
            while is_running(settings.data_dir, Role.SERVER):
                if addresses := server_addresses(settings.data_dir):
                    return _reachable(addresses[0])
                await asyncio.sleep(0.1)
    except TimeoutError:
        raise Unavailable(f"the server of {settings.data_dir} has not said where it listens: give --server") from None
    return None


def _reachable(address: str) -> str:
    """A server that listens on every interface is called on loopback."""
    host, _, port = address.rpartition(":")
    return f"127.0.0.1:{port}" if host in ("0.0.0.0", "[::]") else address

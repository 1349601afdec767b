"""More server processes on the same ports, so that one machine's cores are all used."""

import asyncio
import os
import socket
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import structlog

from feed_server.app.settings import Settings
from feed_storage.errors import Conflict, Unavailable

_RESTART_SECONDS = 1

log = structlog.get_logger()


def check_ports_are_free(settings: Settings) -> None:
    """A listener that shares its port would also share it, in silence, with another deployment."""
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    for name, port in (("GRPC", settings.grpc_port), ("HTTP", settings.http_port)):
        try:
            socket.create_server((settings.host, port), family=family).close()
        except OSError as error:
            raise Conflict(f"port {port} is taken: stop what is using it, or set HOMEFEED_{name}_PORT") from error


def stop_with_parent(stop: asyncio.Event) -> None:
    """The parent holds this process's standard input open for as long as it wants it to run."""
    loop = asyncio.get_running_loop()

    def on_close() -> None:
        loop.remove_reader(sys.stdin)
        stop.set()

    loop.add_reader(sys.stdin, on_close)


@asynccontextmanager
async def siblings(count: int, grpc_address: str, http_url: str) -> AsyncIterator[None]:
    """Enters once all are serving, replaces any that dies, and drains them on leaving."""
    ports = {"GRPC": grpc_address, "HTTP": http_url}
    env = os.environ | {f"HOMEFEED_{name}_PORT": address.rpartition(":")[2] for name, address in ports.items()}
    started = [asyncio.Future[bool]() for _ in range(count)]
    keepers = [asyncio.create_task(_keep_running(env, each)) for each in started]
    try:
        if not all([await each for each in started]):
            raise Unavailable("a server process did not start: its reason is above")
        yield
    finally:
        for keeper in keepers:
            keeper.cancel()
        await asyncio.gather(*keepers, return_exceptions=True)


@asynccontextmanager
async def child_server(env: dict[str, str], *options: str) -> AsyncIterator[tuple[asyncio.subprocess.Process, str]]:
    """Runs `homefeed serve`. Yields it with its gRPC address, which is empty if it failed to start."""
    command = (sys.executable, "-P", "-m", "feed_tools", "serve", "--sibling", *options)
    pipe = asyncio.subprocess.PIPE
    child = await asyncio.create_subprocess_exec(*command, env=env, stdin=pipe, stdout=pipe)
    assert child.stdin and child.stdout
    try:
        yield child, (await child.stdout.readline()).decode().strip().rpartition(" ")[2]
    finally:
        child.stdin.close()
        await child.wait()


async def _keep_running(env: dict[str, str], started: asyncio.Future[bool]) -> None:
    while True:
        async with child_server(env, "--role", "server") as (child, address):
            with suppress(asyncio.InvalidStateError):
                started.set_result(bool(address))
            log.warning("a server process ended, and another will start", status=await child.wait())
        await asyncio.sleep(_RESTART_SECONDS)

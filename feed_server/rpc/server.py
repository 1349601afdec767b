"""A gRPC server on loopback, with health and reflection."""

import os
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from feed_server.limits import REQUEST_BYTES
from feed_storage.errors import Conflict
from feed_storage.redis.private import private_folder

HOST = "127.0.0.1"
_DRAIN_SECONDS = 10
# Open streams count too.
_CALLS = 50_000


def _register(service: object, server: grpc.aio.Server) -> str:
    """Adds a subclass of a generated servicer, and returns its service's name."""
    servicer = next(base for base in type(service).__mro__ if base.__module__.endswith("_pb2_grpc"))
    getattr(sys.modules[servicer.__module__], f"add_{servicer.__name__}_to_server")(service, server)
    return f"homefeed.v1.{servicer.__name__.removesuffix('Servicer')}"


class Listener:
    """A port that is held, and answers from `serving` on."""

    def __init__(self, server: grpc.aio.Server, port: int) -> None:
        self.server, self.port = server, port
        # A second way in, for this process alone, which needs no certificate.
        self._own_address = f"unix:{private_folder() / f'{os.getpid()}-{port}.sock'}"
        server.add_insecure_port(self._own_address)
        self._own_channel = grpc.aio.insecure_channel(self._own_address)
        self._check = health_pb2_grpc.HealthStub(self._own_channel).Check

    @classmethod
    def bind(cls, port: int) -> "Listener":
        # By default, a second server would share the port in silence.
        options = [("grpc.so_reuseport", 0), ("grpc.max_receive_message_length", REQUEST_BYTES)]
        server = grpc.aio.server(options=options, maximum_concurrent_rpcs=_CALLS)
        try:
            bound = server.add_insecure_port(f"{HOST}:{port}")
        except RuntimeError as error:
            raise Conflict(f"port {port} is taken: stop what is using it, or set HOMEFEED_GRPC_PORT") from error
        return cls(server, bound)

    async def probe(self) -> None:
        """A call that does nothing, and queues like any other."""
        await self._check(health_pb2.HealthCheckRequest())

    @asynccontextmanager
    async def serving(self, services: Sequence[object]) -> AsyncIterator[None]:
        """On leaving, refuses new calls and lets those in flight finish."""
        names = [_register(service, self.server) for service in services]
        checks = health.aio.HealthServicer()
        health_pb2_grpc.add_HealthServicer_to_server(checks, self.server)
        reflection.enable_server_reflection([*names, health.SERVICE_NAME, reflection.SERVICE_NAME], self.server)
        for name in names:
            await checks.set(name, health_pb2.HealthCheckResponse.SERVING)
        await self.server.start()
        try:
            yield
        finally:
            await checks.enter_graceful_shutdown()
            await self._own_channel.close(None)
            await self.server.stop(_DRAIN_SECONDS)

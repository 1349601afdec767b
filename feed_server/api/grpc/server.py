"""A gRPC server. Every call passes the gate, but for health, reflection and its own empty probe."""

import os
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager, suppress
from typing import Any

import grpc
from google.protobuf.message_factory import GetMessageClass
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from feed_server.api.access import open_files
from feed_server.api.access.calls import Call
from feed_server.api.access.endpoint import Endpoint, is_loopback
from feed_server.api.access.gate import Gate
from feed_server.api.grpc.errors import Context, cancelled_if_abandoned, refuse
from feed_server.api.grpc.event_batches import RECORD_EVENTS, EventBatch
from feed_server.limits import REQUEST_BYTES
from feed_storage.errors import Conflict
from feed_storage.redis.private import private_folder

_DRAIN_SECONDS = 10
# Open streams count too.
_CALLS = 50_000
# By whether the client streams, and whether the server does.
_HANDLERS = {
    (False, False): grpc.unary_unary_rpc_method_handler,
    (False, True): grpc.unary_stream_rpc_method_handler,
    (True, False): grpc.stream_unary_rpc_method_handler,
    (True, True): grpc.stream_stream_rpc_method_handler,
}


def _authorization(context: Context) -> str:
    for name, value in context.invocation_metadata() or ():
        if name == "authorization":
            return str(value)
    return ""


def _guarded(call: Call, gate: Gate) -> "grpc.RpcMethodHandler[Any, Any]":
    async def answer(request: object, context: Context) -> Any:
        try:
            return await gate.answer(call, gate.admit(call.rule, _authorization(context)), request, context)
        except Exception as error:
            await refuse(error, context, call.name)

    async def stream(request: object, context: Context) -> None:
        try:
            caller = gate.admit(call.rule, _authorization(context))
            async with aclosing(gate.stream(call, caller, request, context)) as replies:
                async for reply in replies:
                    with cancelled_if_abandoned():
                        await context.write(reply)
        except Exception as error:
            await refuse(error, context, call.name)

    async def answer_events(batch: EventBatch, context: Context) -> object:
        return batch.with_own_refusals(await answer(batch.request, context))

    method = call.method
    serialize = GetMessageClass(method.output_type).SerializeToString
    if call.name == RECORD_EVENTS:
        return grpc.unary_unary_rpc_method_handler(answer_events, EventBatch.from_wire, serialize)
    return _HANDLERS[method.client_streaming, method.server_streaming](
        stream if method.server_streaming else answer,
        call.request_type.FromString,
        serialize,
    )


async def _nothing(request: bytes, context: Context) -> bytes:
    return b""


class Listener:
    """A bound port, which starts to answer calls when `serving` is entered."""

    def __init__(self, server: grpc.aio.Server, port: int, address: str) -> None:
        self.server, self.port, self.address = server, port, address
        # A second way in, for this process alone, which needs no certificate.
        self._own_address = f"unix:{private_folder() / f'{os.getpid()}-{port}.sock'}"
        server.add_insecure_port(self._own_address)
        self._own_channel = grpc.aio.insecure_channel(self._own_address)
        # A registered method, as the health check is, has a queue to itself. Generic ones, as ours are, share one.
        waiting: dict[str, Any] = {"Wait": grpc.unary_unary_rpc_method_handler(_nothing)}
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("homefeed.Probe", waiting)])
        self._wait: grpc.aio.UnaryUnaryMultiCallable[bytes, bytes] = self._own_channel.unary_unary(
            "/homefeed.Probe/Wait"
        )

    @classmethod
    def bind(cls, endpoint: Endpoint) -> "Listener":
        # By default, a second server would share the port in silence.
        options = [("grpc.so_reuseport", int(endpoint.shared)), ("grpc.max_receive_message_length", REQUEST_BYTES)]
        options.append(("grpc.max_allowed_incoming_connections", open_files.most_for_streams()))
        server = grpc.aio.server(options=options, maximum_concurrent_rpcs=_CALLS)
        address, credentials = endpoint.address(endpoint.port), endpoint.tls and endpoint.tls.for_grpc()
        try:
            bound = server.add_secure_port(address, credentials) if credentials else server.add_insecure_port(address)
        except RuntimeError as error:
            taken = f"port {endpoint.port} is taken: stop what is using it, or set HOMEFEED_GRPC_PORT"
            elsewhere = "" if is_loopback(endpoint.host) else f"; or else {endpoint.host} is not this machine's"
            raise Conflict(taken + elsewhere) from error
        return cls(server, bound, endpoint.address(bound))

    async def probe(self) -> None:
        """A call that does nothing, and queues like any other."""
        # The channel closes when the server begins to drain, before the task that probes has ended.
        with suppress(grpc.aio.UsageError):
            await self._wait(b"")

    @asynccontextmanager
    async def serving(self, calls: Sequence[Call], gate: Gate) -> AsyncIterator[None]:
        """On leaving, refuses new calls and lets those in flight finish."""
        services: dict[str, dict[str, Any]] = {}
        for call in calls:
            services.setdefault(call.method.containing_service.full_name, {})[call.method.name] = _guarded(call, gate)
        self.server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(*each) for each in services.items()])
        names = list(services)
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

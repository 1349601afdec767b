"""Gives each call an ID, and counts, times and traces it, whichever protocol brought it."""

import asyncio
import inspect
import secrets
from collections.abc import Awaitable, Callable, Iterable
from contextlib import nullcontext
from time import monotonic
from typing import TYPE_CHECKING

import grpc

from feed_server.api.access.gate import Gate
from feed_server.api.grpc.errors import Context, status_of
from feed_server.meters import Meters
from feed_server.request_id import REQUEST_ID
from feed_storage.errors import FeedError

if TYPE_CHECKING:
    from feed_server.monitoring.traces import Traces

_Handler = Callable[[object, Context], Awaitable[object]]
_UNTRACED = nullcontext()


def meter(services: Iterable[object], gate: Gate, meters: Meters, traces: "Traces | None") -> None:
    """Wraps the services' handlers in place, but for those that answer with a stream."""
    gate.on_refusal = lambda error: meters.count(("calls", "(not admitted)", status_of(error).name))
    for service in services:
        servicer = next(base for base in type(service).__mro__ if base.__module__.endswith("_pb2_grpc"))
        for name in vars(servicer):
            if name[0].isupper() and inspect.iscoroutinefunction(handler := getattr(service, name)):
                method = f"{servicer.__name__.removesuffix('Servicer')}/{name}"
                setattr(service, name, _metered(handler, method, meters, traces))


def _metered(handler: _Handler, method: str, meters: Meters, traces: "Traces | None") -> _Handler:
    async def answer(request: object, context: Context) -> object:
        started, status = monotonic(), "OK"
        REQUEST_ID.set(secrets.token_hex(12))
        with traces.call(method, context.invocation_metadata() or ()) if traces else _UNTRACED:
            try:
                return await handler(request, context)
            except BaseException as error:
                status = _status(error, context).name
                raise
            finally:
                meters.count(("calls", method, status))
                meters.time(("call_seconds", method), monotonic() - started)
                if traces:
                    traces.ended(status)

    return answer


def _status(error: BaseException, context: Context) -> grpc.StatusCode:
    if isinstance(error, FeedError):
        return status_of(error)
    if isinstance(error, grpc.aio.AbortError):
        return context.code()
    return grpc.StatusCode.CANCELLED if isinstance(error, asyncio.CancelledError) else grpc.StatusCode.INTERNAL

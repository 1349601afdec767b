"""Refusals as gRPC statuses."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from math import ceil
from typing import Any, NoReturn, TypeAlias

import grpc
import structlog

from feed_server.api.access.caller import Unauthenticated
from feed_storage.errors import Conflict, Denied, Exhausted, FeedError, Invalid, NotAllowed, NotFound, Unavailable

Context: TypeAlias = "grpc.aio.ServicerContext[Any, Any]"

STATUS = {
    Invalid: grpc.StatusCode.INVALID_ARGUMENT,
    NotFound: grpc.StatusCode.NOT_FOUND,
    Unauthenticated: grpc.StatusCode.UNAUTHENTICATED,
    Denied: grpc.StatusCode.PERMISSION_DENIED,
    Conflict: grpc.StatusCode.ALREADY_EXISTS,
    NotAllowed: grpc.StatusCode.FAILED_PRECONDITION,
    Exhausted: grpc.StatusCode.RESOURCE_EXHAUSTED,
    Unavailable: grpc.StatusCode.UNAVAILABLE,
}

log = structlog.get_logger()


def status_of(error: FeedError) -> grpc.StatusCode:
    return next(code for kind, code in STATUS.items() if isinstance(error, kind))


@contextmanager
def cancelled_if_abandoned() -> Iterator[None]:
    """For sending to a client. If it has gone, sending can fail before gRPC gets round to cancelling the handler."""
    try:
        yield
    except grpc.aio.InternalError:
        raise asyncio.CancelledError from None


async def abort(
    context: Context, code: grpc.StatusCode, message: str, metadata: tuple[tuple[str, str], ...] = ()
) -> NoReturn:
    with cancelled_if_abandoned():
        await context.abort(code, message, metadata)


async def refuse(error: Exception, context: Context, call: str) -> NoReturn:
    """Ends a call with the status of what it raised."""
    if isinstance(error, grpc.aio.AbortError):
        raise error
    if isinstance(error, FeedError):
        wait = (("retry-after", str(max(ceil(error.retry_after), 1))),) if isinstance(error, Exhausted) else ()
        await abort(context, status_of(error), str(error), wait)
    log.error("call failed", call=call, exc_info=error)
    await abort(context, grpc.StatusCode.INTERNAL, "internal error: see the server's log")

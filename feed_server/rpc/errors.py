"""Refusals as gRPC statuses."""

from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, TypeAlias, TypeVar, cast

import grpc
import structlog

from feed_storage.errors import Conflict, Denied, Exhausted, FeedError, Invalid, NotAllowed, NotFound, Unavailable

Context: TypeAlias = "grpc.aio.ServicerContext[Any, Any]"
Handler = TypeVar("Handler", bound=Callable[..., Coroutine[Any, Any, Any]])

STATUS = {
    Invalid: grpc.StatusCode.INVALID_ARGUMENT,
    NotFound: grpc.StatusCode.NOT_FOUND,
    Denied: grpc.StatusCode.PERMISSION_DENIED,
    Conflict: grpc.StatusCode.ALREADY_EXISTS,
    NotAllowed: grpc.StatusCode.FAILED_PRECONDITION,
    Exhausted: grpc.StatusCode.RESOURCE_EXHAUSTED,
    Unavailable: grpc.StatusCode.UNAVAILABLE,
}

log = structlog.get_logger()


def status_of(error: FeedError) -> grpc.StatusCode:
    return next(code for kind, code in STATUS.items() if isinstance(error, kind))


def answering(handler: Handler) -> Handler:
    @wraps(handler)
    async def answer(service: object, request: object, context: Context) -> object:
        try:
            return await handler(service, request, context)
        except FeedError as error:
            await context.abort(status_of(error), str(error))
        except grpc.aio.AbortError:
            raise
        except Exception:
            log.exception("call failed", call=handler.__name__)
            await context.abort(grpc.StatusCode.INTERNAL, "internal error: see the server's log")

    return cast(Handler, answer)

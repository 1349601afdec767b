"""What a call raises: one class for each status that a caller can act on."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import grpc


class HomefeedError(Exception):
    """A call failed. A status without a subclass of its own is raised as this."""

    def __init__(self, status: grpc.StatusCode, message: str) -> None:
        super().__init__(status, message)
        self.status = status
        self.message = message

    def __str__(self) -> str:
        return self.message


class InvalidArgument(HomefeedError):
    """The request is wrong. The message names the field."""


class NotFound(HomefeedError):
    """The post doesn't exist, or the viewer may not see it."""


class Unauthenticated(HomefeedError):
    """The key or token is missing, unknown, revoked or expired."""


class PermissionDenied(HomefeedError):
    """It belongs to another account, or the key or token may not make this call."""


class ResourceExhausted(HomefeedError):
    """The caller is over its quota, or the server is overloaded. Try again after `retry_after` seconds."""

    retry_after = 1


class AlreadyExists(HomefeedError):
    """The idempotency key or external ID is taken by another post."""


class FailedPrecondition(HomefeedError):
    """The present state rules it out, as a block does a follow."""


class Unavailable(HomefeedError):
    """The server, or a part that the call needs, stayed down through every retry."""


class DeadlineExceeded(HomefeedError):
    """No answer came in time. A write may have taken effect all the same."""


_BY_STATUS = {
    grpc.StatusCode.INVALID_ARGUMENT: InvalidArgument,
    grpc.StatusCode.NOT_FOUND: NotFound,
    grpc.StatusCode.UNAUTHENTICATED: Unauthenticated,
    grpc.StatusCode.RESOURCE_EXHAUSTED: ResourceExhausted,
    grpc.StatusCode.PERMISSION_DENIED: PermissionDenied,
    grpc.StatusCode.ALREADY_EXISTS: AlreadyExists,
    grpc.StatusCode.FAILED_PRECONDITION: FailedPrecondition,
    grpc.StatusCode.UNAVAILABLE: Unavailable,
    grpc.StatusCode.DEADLINE_EXCEEDED: DeadlineExceeded,
}


def invalid(message: str) -> InvalidArgument:
    return InvalidArgument(grpc.StatusCode.INVALID_ARGUMENT, message)


@contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except grpc.RpcError as error:
        kind = _BY_STATUS.get(error.code(), HomefeedError)
        raised = kind(error.code(), error.details() or error.code().name)
        if isinstance(raised, ResourceExhausted):
            trailers: Any = error.trailing_metadata() or ()
            raised.retry_after = next((int(value) for name, value in trailers if name == "retry-after"), 1)
        raise raised from error

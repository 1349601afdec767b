"""Refusals as HTTP statuses, with the body that Google's API guidelines give them."""

from collections.abc import Mapping, Sequence
from typing import NoReturn

import grpc
from grpc import StatusCode
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

_LONGEST_MESSAGE = 2000
_HTTP_STATUS = {
    StatusCode.INVALID_ARGUMENT: 400,
    StatusCode.FAILED_PRECONDITION: 400,
    StatusCode.OUT_OF_RANGE: 400,
    StatusCode.UNAUTHENTICATED: 401,
    StatusCode.PERMISSION_DENIED: 403,
    StatusCode.NOT_FOUND: 404,
    StatusCode.ALREADY_EXISTS: 409,
    StatusCode.ABORTED: 409,
    StatusCode.RESOURCE_EXHAUSTED: 429,
    StatusCode.UNIMPLEMENTED: 501,
    StatusCode.UNAVAILABLE: 503,
    StatusCode.DEADLINE_EXCEEDED: 504,
}


class Refusal(grpc.aio.AbortError):
    """`status` is for the faults that only HTTP has a name for."""

    def __init__(self, code: StatusCode, message: str, status: int = 0, headers: Mapping[str, str] = {}) -> None:
        super().__init__(message)
        self.status = status or _HTTP_STATUS.get(code, 500)
        # A message may quote the request, half a surrogate pair included.
        message = message[:_LONGEST_MESSAGE].encode(errors="replace").decode()
        self.body = {"error": {"code": self.status, "status": code.name, "message": message}}
        self._headers = {**headers, "www-authenticate": "Bearer"} if self.status == 401 else headers

    def response(self) -> Response:
        return JSONResponse(self.body, self.status, self._headers)


class HttpContext:
    """As much of gRPC's context as handlers use."""

    def __init__(self, request: Request) -> None:
        self._request, self._code = request, StatusCode.OK

    def invocation_metadata(self) -> list[tuple[str, str]]:
        return self._request.headers.items()

    def code(self) -> StatusCode:
        return self._code

    def time_remaining(self) -> None:
        return None

    async def abort(
        self, code: StatusCode, details: str, trailing_metadata: Sequence[tuple[str, str]] = ()
    ) -> NoReturn:
        self._code = code
        raise Refusal(code, details, headers=dict(trailing_metadata))

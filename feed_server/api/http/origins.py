"""Keeps other sites' pages out. A browser will send their requests to loopback, where no key may be asked for."""

from collections.abc import Callable, Collection

from starlette.requests import Request
from starlette.responses import Response

from feed_server.api.access.endpoint import is_loopback
from feed_server.api.http.requests import ACCOUNT_HEADER, FIELD_HEADERS
from feed_storage.errors import Denied

_PREFLIGHT = {
    "access-control-allow-methods": "GET, POST, PUT, PATCH, DELETE",
    "access-control-allow-headers": ", ".join(
        ["Authorization", "Content-Type", ACCOUNT_HEADER, *FIELD_HEADERS.values()]
    ),
    "access-control-max-age": "7200",
}


class Origins:
    def __init__(self, origins: Collection[str], hosts: Collection[str], needs_keys: Callable[[], bool]) -> None:
        self._origins = {origin.lower() for origin in origins}
        self._hosts = {host.lower() for host in hosts}
        self._needs_keys = needs_keys

    def check(self, request: Request, *, is_api: bool) -> str:
        """Returns the request's origin if it is another site, and allowed."""
        headers = request.headers
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        self._check_host(host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0])
        if origin is None:
            # An image or a link sends no origin, and even reading a feed changes what counts as seen.
            if is_api and headers.get("sec-fetch-site") in ("cross-site", "same-site"):
                raise Denied("a page of another site can't embed or link to the API")
            return ""
        if origin in self._origins:
            return origin
        if origin not in (f"http://{host}", f"https://{host}"):
            raise Denied("Origin: this site is not in the setting allowed_origins")
        return ""

    def _check_host(self, name: str) -> None:
        """Guards against DNS rebinding, in which a site points its own name at this machine.

        That is harmless once keys are required.
        """
        if not (name in self._hosts or is_loopback(name) or (self._needs_keys() and not self._hosts)):
            raise Denied("Host: this name is not in the setting allowed_hosts")


def preflight() -> Response:
    return Response(status_code=204, headers=_PREFLIGHT)


def headers_for(origin: str) -> list[tuple[bytes, bytes]]:
    """What every response carries."""
    headers = [(b"x-content-type-options", b"nosniff"), (b"vary", b"Origin")]
    if origin:
        headers.append((b"access-control-allow-origin", origin.encode()))
        headers.append((b"access-control-expose-headers", b"Retry-After"))
    return headers

"""Serves the console's files. They hold no data, so they need no key: the page asks for one, and calls the API."""

from pathlib import Path

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.staticfiles import StaticFiles

_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "connect-src 'self'",
    # A post's media and an account's picture may lie on any host.
    "img-src 'self' https: http:",
    "media-src 'self' https: http:",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    # The browser then refuses to parse a string as markup.
    "require-trusted-types-for 'script'",
)
_HEADERS = {
    "content-security-policy": "; ".join(_POLICY),
    "referrer-policy": "no-referrer",
    # The files of two releases must not mix.
    "cache-control": "no-cache",
}


def console_routes() -> list[Route]:
    files = StaticFiles(directory=Path(__file__).with_name("static"))

    async def send(request: Request) -> Response:
        response = await files.get_response(request.path_params.get("path", "index.html"), request.scope)
        response.headers.update(_HEADERS)
        return response

    return [Route("/", send), Route("/console/{path:path}", send)]

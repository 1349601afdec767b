"""The plain routes of media: a post's files and, for the data directory, presigned uploads."""

import asyncio
import re
from collections.abc import AsyncIterator

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from feed_server.media.links import Links
from feed_server.media.presigned_urls import OwnPresigner
from feed_storage.blobs import Blobs
from feed_storage.errors import Invalid, NotFound

_PART_BYTES = 2**20
_SILENCE_SECONDS = 60
_RANGE = re.compile(r"bytes=(?=.*[0-9])([0-9]{0,18})-([0-9]{0,18})")
# The app adds `nosniff` to every response.
_NEVER_A_PAGE = {"content-security-policy": "default-src 'none'; media-src 'self'; sandbox"}


def media_routes(links: Links, blobs: Blobs) -> list[Route]:
    async def get(request: Request) -> Response:
        post, file = request.path_params["post"], request.path_params["file"]
        post_id = int(post) if re.fullmatch(r"[1-9][0-9]{0,18}", post) else 0
        rendition, cache_control = await links.permit(post_id, file, request.query_params)
        # A file's name never stands for other content.
        headers = {"cache-control": cache_control, "etag": f'"{file}"'}
        if headers["etag"] in request.headers.get("if-none-match", ""):
            return Response(status_code=304, headers=headers)
        return await _file(request, blobs, rendition.location, headers | {"content-type": rendition.content_type})

    return [Route("/media/{post}/{file}", get)]


def upload_routes(presigner: OwnPresigner) -> list[Route]:
    async def put(request: Request) -> Response:
        upload, file = request.path_params["upload"], request.path_params["file"]
        await presigner.receive(upload, file, request.query_params, _body(request))
        return Response()

    async def get(request: Request) -> Response:
        key = presigner.key_to_get(request.path_params["upload"], request.path_params["file"], request.query_params)
        headers = {"cache-control": "no-store", "content-type": "application/octet-stream"}
        return await _file(request, presigner.files, key, headers)

    return [Route("/uploads/{upload}/{file}", put, methods=["PUT"]), Route("/uploads/{upload}/{file}", get)]


async def _body(request: Request) -> AsyncIterator[bytes]:
    chunks = request.stream()
    while True:
        try:
            async with asyncio.timeout(_SILENCE_SECONDS):
                chunk = await anext(chunks, None)
        except TimeoutError:
            raise Invalid(f"the body stopped for {_SILENCE_SECONDS} seconds; send it again") from None
        if chunk is None:
            return
        yield chunk


async def _file(request: Request, blobs: Blobs, key: str, headers: dict[str, str]) -> Response:
    """Players need ranges to seek in a video."""
    if (size := await blobs.size(key)) is None:
        raise NotFound("no such file")
    start, end, status = 0, size, 200
    if asked := _RANGE.fullmatch(request.headers.get("range", "")):
        first, last = asked.groups()
        start, end = (int(first), min(int(last or size) + 1, size)) if first else (max(size - int(last), 0), size)
        if start >= end:
            return Response(status_code=416, headers={"content-range": f"bytes */{size}"})
        status, headers = 206, headers | {"content-range": f"bytes {start}-{end - 1}/{size}"}
    headers = headers | _NEVER_A_PAGE | {"content-length": str(end - start), "accept-ranges": "bytes"}

    async def parts() -> AsyncIterator[bytes]:
        for at in range(start, end, _PART_BYTES) if request.method == "GET" else ():
            if not (part := await blobs.part(key, at, min(_PART_BYTES, end - at))):
                raise NotFound("the file was deleted while it was being sent")
            yield part

    return StreamingResponse(parts(), status, headers)

"""The ASGI app: the API under /v1/, its OpenAPI document, and the plain routes that others bring."""

import warnings
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from contextlib import aclosing
from functools import cache
from typing import Any, cast

import msgspec
from google.protobuf.message import Message
from grpc import StatusCode
from starlette import routing, types
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from feed_server.api.access.caller import Caller
from feed_server.api.access.calls import Call
from feed_server.api.access.gate import Gate
from feed_server.api.grpc.errors import refuse
from feed_server.api.grpc.event_batches import RECORD_EVENTS
from feed_server.api.http.connections import check_room_for_stream
from feed_server.api.http.errors import HttpContext, Refusal
from feed_server.api.http.events import batch_of
from feed_server.api.http.openapi import openapi
from feed_server.api.http.origins import Origins, headers_for, preflight
from feed_server.api.http.requests import authorization, message_of
from feed_server.api.http.responses import json_response, send_events
from feed_server.api.http.routes import Routes, no_such_path, routes_of
from feed_server.limits import REQUEST_BYTES

# Room for the longest post with every character escaped.
VIEWER_BODY_BYTES = 512 * 1024


class WebApp:
    """A plain route passes the checks of host and origin, and calls `Gate.admit` itself if it needs a caller.

    A `FeedError` that it raises becomes the standard error body. `now_id` gives an ID below all that are to come.
    """

    def __init__(
        self,
        calls: Sequence[Call],
        gate: Gate,
        origins: Origins,
        now_id: Callable[[], int],
        plain_routes: Sequence[routing.BaseRoute] = (),
    ) -> None:
        # Protobuf would take `true` for a number or an enum, with only a warning. As an error, it is a bad request.
        warnings.filterwarnings("error", "Bool value .* will not be acceptable", FutureWarning)
        routes = routes_of(calls)
        self._routes, self._gate, self._origins, self._now_id = Routes(routes), gate, origins, now_id
        document = cache(lambda: msgspec.json.encode(openapi(routes)))

        async def describe(request: Request) -> Response:
            return Response(document(), media_type="application/json")

        own = [routing.Route("/openapi.json", describe), routing.Route("/healthz", _healthy)]
        self._plain = routing.Router([*own, *plain_routes], redirect_slashes=False)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, origin, has_begun = Request(scope, receive), "", False

        async def send_marked(message: types.Message) -> None:
            nonlocal has_begun
            if message["type"] == "http.response.start":
                has_begun, message["headers"] = True, [*message.get("headers", ()), *headers_for(origin)]
            await send(message)

        is_api = scope["raw_path"].startswith(b"/v1/")
        try:
            origin = self._origins.check(request, is_api=is_api)
            if origin and request.method == "OPTIONS":
                await preflight()(scope, receive, send_marked)
            elif is_api:
                await self._call(request, send_marked)
            else:
                # With an app in the scope, Starlette's router raises its refusals instead of writing them.
                await self._plain({**scope, "app": self}, receive, send_marked)
        except ClientDisconnect:
            pass
        except Exception as error:
            refusal = await _refusal(error, request)
            if not has_begun:
                await refusal.response()(scope, receive, send_marked)

    async def _call(self, request: Request, send: Send) -> None:
        route, path_fields = self._routes.find(request.method, request.scope["raw_path"])
        call, context = route.call, HttpContext(request)
        caller = self._gate.admit(call.rule, authorization(request, in_query=call.method.server_streaming))
        limit = VIEWER_BODY_BYTES if caller.viewer_id else REQUEST_BYTES
        if call.name == RECORD_EVENTS:
            batch = await batch_of(request, limit)
            response = batch.with_own_refusals(await self._gate.answer(call, caller, batch.request, context))
            return await json_response(response, call.rule.status)(request.scope, request.receive, send)
        message: Any = await message_of(route, path_fields, request, limit)
        asked = _only(message) if call.method.client_streaming else message
        if not call.method.server_streaming:
            response = await self._gate.answer(call, caller, asked, context)
            return await json_response(response, call.rule.status)(request.scope, request.receive, send)
        check_room_for_stream(request.scope)
        event_id = ""
        if "since_id" in call.method.input_type.fields_by_name:
            # A browser sends this ID back when it reconnects, so the stream still counts from the first connection.
            message.since_id = message.since_id or self._now_id()
            event_id = str(message.since_id)
        return await send_events(self._replies(call, caller, asked, context), event_id, request.receive, send)

    async def _replies(self, call: Call, caller: Caller, asked: object, context: Any) -> AsyncGenerator[Message, None]:
        try:
            async with aclosing(self._gate.stream(call, caller, asked, context)) as replies:
                async for reply in replies:
                    yield reply
        except Exception as error:
            await refuse(error, context, call.name)


async def _healthy(request: Request) -> Response:
    return JSONResponse({"status": "SERVING"})


async def _only(message: Message) -> AsyncIterator[Message]:
    yield message


async def _refusal(error: Exception, request: Request) -> Refusal:
    if isinstance(error, HTTPException):
        if error.status_code == 404:
            return no_such_path()
        code = StatusCode.UNIMPLEMENTED if error.status_code == 405 else StatusCode.INVALID_ARGUMENT
        return Refusal(code, error.detail, error.status_code, error.headers or {})
    try:
        await refuse(error, cast(Any, HttpContext(request)), f"{request.method} {request.scope['path']}")
    except Refusal as refusal:
        return refusal

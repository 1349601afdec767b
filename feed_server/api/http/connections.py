"""Refuses HTTP connections before they use up the process's open files.

A connection gets the lowest file number that is free. So a high number shows that few are left, and turning away the
connections that have one keeps the highest numbers free for everything else.
"""

import asyncio

from grpc import StatusCode
from starlette.types import Scope
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from feed_server.api.access import open_files
from feed_server.api.http.errors import Refusal
from feed_storage.errors import Exhausted

_CROWDED_IDLE_SECONDS = 1
_IS_CROWDED = "is_crowded"


class HttpConnection(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        number = transport.get_extra_info("socket").fileno()
        if number >= open_files.most_for_streams():
            self.app_state = {**self.app_state, _IS_CROWDED: True}
            self.timeout_keep_alive = _CROWDED_IDLE_SECONDS
        if number >= open_files.most_for_calls():
            headers = {"connection": "close", "retry-after": "1"}
            self.app = Refusal(StatusCode.UNAVAILABLE, open_files.near_limit(), headers=headers).response()
            self.loop.call_later(_CROWDED_IDLE_SECONDS, transport.close)


def check_room_for_stream(scope: Scope) -> None:
    if scope.get("state", {}).get(_IS_CROWDED):
        raise Exhausted(f"{open_files.near_limit()}, and takes no more streams")

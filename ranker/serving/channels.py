"""The gRPC channel to the rankers behind one name, replaced as they come and go.

A channel looks its name up again only when a connection breaks, and keeps calling a peer that is frozen. A new channel
looks the name up afresh, and uses only the rankers that answer a health check.
"""

import asyncio
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from time import monotonic
from typing import TYPE_CHECKING

import grpc

from homefeed.v1.ranker_pb2_grpc import RankerServiceStub

if TYPE_CHECKING:
    from homefeed.v1.ranker_pb2_grpc import RankerServiceAsyncStub

RENEW_SECONDS = 5.0

_RENEW_AFTER_FAILURE_SECONDS = 0.5
_CONNECT_SECONDS = 2
_SERVICE_CONFIG = {
    "loadBalancingConfig": [{"round_robin": {}}],
    "healthCheckConfig": {"serviceName": "homefeed.v1.RankerService"},
}
_OPTIONS = [
    # By default gRPC waits up to two minutes before it tries a lost address again.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
    # Otherwise a new channel would share the old one's connections, the frozen one included.
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.service_config", json.dumps(_SERVICE_CONFIG)),
]


@dataclass(eq=False)
class _Channel:
    grpc_channel: grpc.aio.Channel
    stub: "RankerServiceAsyncStub"
    calls_in_flight: int = 0
    has_failed: bool = False


class RankerChannels:
    def __init__(self, address: str, credentials: grpc.ChannelCredentials | None) -> None:
        self._address, self._credentials = address, credentials
        self._open: list[_Channel] = []
        self._current, self._renewed = self._connect(), monotonic()

    @contextmanager
    def stub(self) -> Iterator["RankerServiceAsyncStub"]:
        """Its channel stays open until the block ends."""
        channel = self._current
        channel.calls_in_flight += 1
        try:
            yield channel.stub
        finally:
            channel.calls_in_flight -= 1

    def note_failure(self) -> None:
        self._current.has_failed = True

    async def renew(self) -> None:
        """Call it often. Every few seconds, or soon after a failure, it moves to a new channel that is ready."""
        if monotonic() - self._renewed >= (_RENEW_AFTER_FAILURE_SECONDS if self._current.has_failed else RENEW_SECONDS):
            fresh = self._connect()
            with suppress(TimeoutError):
                async with asyncio.timeout(_CONNECT_SECONDS):
                    await fresh.grpc_channel.channel_ready()
                self._current = fresh
            self._renewed = monotonic()
        for channel in [each for each in self._open if each is not self._current and not each.calls_in_flight]:
            self._open.remove(channel)
            await channel.grpc_channel.close()

    async def close(self) -> None:
        while self._open:
            await self._open.pop().grpc_channel.close()

    def _connect(self) -> _Channel:
        if self._credentials:
            channel = grpc.aio.secure_channel(self._address, self._credentials, _OPTIONS)
        else:
            channel = grpc.aio.insecure_channel(self._address, _OPTIONS)
        channel.get_state(try_to_connect=True)
        self._open.append(_Channel(channel, RankerServiceStub(channel)))
        return self._open[-1]

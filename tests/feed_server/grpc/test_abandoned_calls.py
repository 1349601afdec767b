"""A call that its client has given up is no failure of the server's."""

import asyncio
from contextlib import suppress

import grpc
import pytest
from structlog.testing import capture_logs

from feed_server.api.access.calls import calls_of
from feed_server.api.access.endpoint import Endpoint
from feed_server.api.grpc.metered import meter
from feed_server.api.grpc.ranker import RankerService
from feed_server.api.grpc.server import Listener
from feed_server.app.access import open_gate
from homefeed.v1 import feed_pb2, feed_pb2_grpc, ranker_pb2, ranker_pb2_grpc
from ranker.ranking import RankerOverloaded
from ranker.serving.wire import request_to_proto
from tests.ranker.made import request_for
from tests.waiting import PATIENCE


class Late(feed_pb2_grpc.FeedServiceServicer):
    """A ranker and a stream that go on just after the client has gone, as when they beat gRPC's cancellation."""

    def __init__(self, error=None):
        self._error, self.handler = error, asyncio.Future()

    async def rank(self, *_, **__):
        await self._outlast_the_client()
        raise self._error

    async def WatchFeed(self, request, context):
        await self._outlast_the_client()
        yield feed_pb2.WatchFeedResponse()

    async def _outlast_the_client(self):
        self.handler.set_result(asyncio.current_task())
        with suppress(asyncio.CancelledError):
            await asyncio.Event().wait()


async def errors_logged(core, late, service, start_call):
    listener, gate = Listener.bind(Endpoint(0)), await open_gate(core)
    meter([service], gate, core.meters, None)
    async with listener.serving(calls_of([service]), gate), grpc.aio.insecure_channel(listener.address) as channel:
        with capture_logs() as logs:
            async with asyncio.timeout(PATIENCE):
                call = start_call(channel)
                handler = await late.handler
                call.cancel()
                await handler
    return [each for each in logs if each["log_level"] == "error"]


@pytest.mark.parametrize("error", [TimeoutError(), RankerOverloaded("full")])
async def test_a_refusal_that_comes_too_late_counts_as_cancelled(core, caplog, error):
    late, request = Late(error), ranker_pb2.RankRequest(candidates=request_to_proto(request_for(2), "store"))
    service = RankerService(late, "store", PATIENCE)
    logged = await errors_logged(core, late, service, lambda way: ranker_pb2_grpc.RankerServiceStub(way).Rank(request))
    assert not logged and not caplog.records
    assert core.meters.read().counts("calls", label=1) == {"CANCELLED": 1}


async def test_a_streams_reply_that_comes_too_late_is_no_error(core, caplog):
    late, request = Late(), feed_pb2.WatchFeedRequest(viewer_id="viewer")
    assert not await errors_logged(core, late, late, lambda way: feed_pb2_grpc.FeedServiceStub(way).WatchFeed(request))
    assert not caplog.records

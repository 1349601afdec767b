"""AdminService."""

from candidates.filters import Filters
from feed_server.limits import check_context, check_id
from feed_server.reading.explaining import Explainer, Trace
from feed_server.reading.request import FeedRequest
from feed_server.rpc.errors import Context, answering
from feed_server.rpc.messages import post_name
from homefeed.v1 import admin_pb2 as pb
from homefeed.v1.admin_pb2_grpc import AdminServiceServicer


class AdminService(AdminServiceServicer):
    def __init__(self, explainer: Explainer) -> None:
        self._explainer = explainer

    @answering
    async def TracePost(self, request: pb.TracePostRequest, context: Context) -> pb.TracePostResponse:
        feed = FeedRequest(
            check_id("viewer_id", request.viewer_id),
            filters=Filters(request.exclude_replies, request.exclude_reposts, request.exclude_recommendations),
            context=check_context(request.context),
        )
        return trace_message(await self._explainer.trace(feed, post_name(request)))


def trace_message(trace: Trace) -> pb.TracePostResponse:
    stage = pb.Stage.ValueType(trace.stage)
    return pb.TracePostResponse(shown=trace.shown, stage=stage, cause=trace.cause, position=trace.position)

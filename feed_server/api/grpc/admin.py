"""AdminService."""

from feed_server.api.grpc.errors import Context
from feed_server.api.grpc.messages import exclusions_of, feed_named_by, post_name
from feed_server.community.accounts.profiles import Profiles
from feed_server.community.posts.writing import PostWriter
from feed_server.feeds.request import FeedRequest
from feed_server.feeds.tracing import Tracer, Verdict
from feed_server.limits import check_context, check_id
from feed_server.workers.trending.barred import BarredHashtags
from homefeed.v1 import admin_pb2 as pb
from homefeed.v1.admin_pb2_grpc import AdminServiceServicer


class AdminService(AdminServiceServicer):
    def __init__(self, tracer: Tracer, posts: PostWriter, profiles: Profiles, barred: BarredHashtags) -> None:
        self._tracer, self._posts, self._profiles, self._barred = tracer, posts, profiles, barred

    async def TracePost(self, request: pb.TracePostRequest, context: Context) -> pb.TracePostResponse:
        feed = FeedRequest(
            *feed_named_by(request),
            exclusions=exclusions_of(request),
            context=check_context(request.context),
        )
        return trace_message(await self._tracer.trace(feed, post_name(request)))

    async def TakeDownPost(self, request: pb.TakeDownPostRequest, context: Context) -> pb.TakeDownPostResponse:
        await self._posts.take_down(post_name(request), is_down=True)
        return pb.TakeDownPostResponse()

    async def RestorePost(self, request: pb.RestorePostRequest, context: Context) -> pb.RestorePostResponse:
        await self._posts.take_down(post_name(request), is_down=False)
        return pb.RestorePostResponse()

    async def SuspendAccount(self, request: pb.SuspendAccountRequest, context: Context) -> pb.SuspendAccountResponse:
        await self._profiles.update(check_id("account_id", request.account_id), {"suspended": True})
        return pb.SuspendAccountResponse()

    async def ReinstateAccount(
        self, request: pb.ReinstateAccountRequest, context: Context
    ) -> pb.ReinstateAccountResponse:
        await self._profiles.update(check_id("account_id", request.account_id), {"suspended": False})
        return pb.ReinstateAccountResponse()

    async def BarHashtag(self, request: pb.BarHashtagRequest, context: Context) -> pb.BarHashtagResponse:
        await self._barred.bar(request.hashtag)
        return pb.BarHashtagResponse()

    async def UnbarHashtag(self, request: pb.UnbarHashtagRequest, context: Context) -> pb.UnbarHashtagResponse:
        await self._barred.unbar(request.hashtag)
        return pb.UnbarHashtagResponse()

    async def ListBarredHashtags(
        self, request: pb.ListBarredHashtagsRequest, context: Context
    ) -> pb.ListBarredHashtagsResponse:
        return pb.ListBarredHashtagsResponse(hashtags=sorted(await self._barred.current()))


def trace_message(verdict: Verdict) -> pb.TracePostResponse:
    stage = pb.Stage.ValueType(verdict.stage)
    return pb.TracePostResponse(
        shown=verdict.shown, stage=stage, rule=verdict.rule, cause=verdict.cause, position=verdict.position
    )

"""The calls of `TrendingService`, and those of `AdminService` that bar hashtags from trends."""

from typing import Any

from homefeed.binding import Call, CallPlan
from homefeed.v1 import admin_pb2
from homefeed.v1 import trending_pb2 as pb
from homefeed.v1.admin_pb2_grpc import AdminServiceStub
from homefeed.v1.trending_pb2_grpc import TrendingServiceStub


class TrendingCalls:
    _trending: TrendingServiceStub
    _admin: AdminServiceStub

    @Call
    def get_trending(self, viewer_id: str, *, limit: int = 0) -> CallPlan[Any, Any, pb.GetTrendingResponse]:
        """The hashtags and posts that are rising, as far as the viewer may see them."""
        request = pb.GetTrendingRequest(viewer_id=viewer_id, limit=limit)
        return CallPlan(self._trending.GetTrending, request, lambda response: response)

    @Call
    def bar_hashtag(self, hashtag: str) -> CallPlan[Any, Any, None]:
        """Keeps a hashtag out of trends, in all its spellings."""
        return CallPlan(self._admin.BarHashtag, admin_pb2.BarHashtagRequest(hashtag=hashtag), lambda _: None)

    @Call
    def unbar_hashtag(self, hashtag: str) -> CallPlan[Any, Any, None]:
        """Undoes `bar_hashtag`."""
        return CallPlan(self._admin.UnbarHashtag, admin_pb2.UnbarHashtagRequest(hashtag=hashtag), lambda _: None)

    @Call
    def list_barred_hashtags(self) -> CallPlan[Any, admin_pb2.ListBarredHashtagsResponse, list[str]]:
        """Sorted, without the `#`, and case-folded."""
        request = admin_pb2.ListBarredHashtagsRequest()
        return CallPlan(self._admin.ListBarredHashtags, request, lambda response: list(response.hashtags))

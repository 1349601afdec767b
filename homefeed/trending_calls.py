"""The calls of `TrendingService`."""

from typing import Any

from homefeed.binding import Call, Plan
from homefeed.v1 import trending_pb2 as pb
from homefeed.v1.trending_pb2_grpc import TrendingServiceStub


class TrendingCalls:
    _trending: TrendingServiceStub

    @Call
    def get_trending(self, viewer_id: str, *, limit: int = 0) -> Plan[Any, Any, pb.GetTrendingResponse]:
        """The hashtags and posts that are rising, as far as the viewer may see them."""
        request = pb.GetTrendingRequest(viewer_id=viewer_id, limit=limit)
        return Plan(self._trending.GetTrending, request, lambda response: response)

"""The calls of `AccessService`."""

from collections.abc import Iterable
from typing import Any

from homefeed.binding import Call, CallPlan
from homefeed.naming import listed
from homefeed.v1 import access_pb2 as pb
from homefeed.v1.access_pb2_grpc import AccessServiceStub


class AccessCalls:
    _access: AccessServiceStub

    @Call
    def create_viewer_token(
        self, viewer_id: str, *, scopes: Iterable[str] = (), lifetime_seconds: int = 0
    ) -> CallPlan[Any, pb.CreateViewerTokenResponse, pb.CreateViewerTokenResponse]:
        """A `token` that acts as this account. `scopes` are of read, events, ties and posts; all if empty."""
        request = pb.CreateViewerTokenRequest(
            viewer_id=viewer_id, lifetime_seconds=lifetime_seconds, scopes=listed("scopes", scopes)
        )
        return CallPlan(self._access.CreateViewerToken, request, lambda response: response)

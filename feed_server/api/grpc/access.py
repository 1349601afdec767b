"""AccessService."""

from feed_server.api.access.caller import current_caller
from feed_server.api.access.tokens import Tokens
from feed_server.api.grpc.errors import Context
from feed_server.limits import check_id
from homefeed.v1 import access_pb2 as pb
from homefeed.v1.access_pb2_grpc import AccessServiceServicer


class AccessService(AccessServiceServicer):
    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens

    async def CreateViewerToken(
        self, request: pb.CreateViewerTokenRequest, context: Context
    ) -> pb.CreateViewerTokenResponse:
        viewer_id = check_id("viewer_id", request.viewer_id)
        key_id = current_caller.get().key_id
        token, ends = self._tokens.mint(viewer_id, request.lifetime_seconds, key_id, request.scopes)
        response = pb.CreateViewerTokenResponse(token=token)
        response.expire_time.seconds = ends
        return response

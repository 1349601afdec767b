"""GraphService."""

from typing import Protocol

from feed_server.api.grpc.errors import Context
from feed_server.community.ties.reading import TieReader
from feed_server.community.ties.writing import TieWriter
from feed_server.limits import BATCH, check_count, check_id, page_size
from feed_storage.errors import Invalid
from feed_storage.records.graph import Tie
from homefeed.v1 import graph_pb2 as pb
from homefeed.v1.graph_pb2_grpc import GraphServiceServicer


class _Pair(Protocol):
    account_id: str
    target_id: str


class _Listing(Protocol):
    account_id: str
    limit: int
    cursor: str


def _page(request: _Listing) -> tuple[str, int, str]:
    return check_id("account_id", request.account_id), page_size(request.limit), request.cursor


def _other(field: str, account_id: str, target_id: str) -> str:
    if check_id(field, target_id) == account_id:
        raise Invalid(f"{field}: must not be the same as account_id")
    return target_id


def _pair(request: _Pair) -> tuple[str, str]:
    return check_id("account_id", request.account_id), _other("target_id", request.account_id, request.target_id)


class GraphService(GraphServiceServicer):
    def __init__(self, reader: TieReader, writer: TieWriter) -> None:
        self._reader, self._writer = reader, writer

    async def Follow(self, request: pb.FollowRequest, context: Context) -> pb.FollowResponse:
        await self._writer.follow(*_pair(request))
        return pb.FollowResponse()

    async def Unfollow(self, request: pb.UnfollowRequest, context: Context) -> pb.UnfollowResponse:
        await self._writer.unfollow(*_pair(request))
        return pb.UnfollowResponse()

    async def Block(self, request: pb.BlockRequest, context: Context) -> pb.BlockResponse:
        await self._writer.block(*_pair(request))
        return pb.BlockResponse()

    async def Unblock(self, request: pb.UnblockRequest, context: Context) -> pb.UnblockResponse:
        await self._writer.unblock(*_pair(request))
        return pb.UnblockResponse()

    async def Mute(self, request: pb.MuteRequest, context: Context) -> pb.MuteResponse:
        await self._writer.mute(*_pair(request))
        return pb.MuteResponse()

    async def Unmute(self, request: pb.UnmuteRequest, context: Context) -> pb.UnmuteResponse:
        await self._writer.unmute(*_pair(request))
        return pb.UnmuteResponse()

    async def BatchFollow(self, request: pb.BatchFollowRequest, context: Context) -> pb.BatchFollowResponse:
        account_id = check_id("account_id", request.account_id)
        check_count("target_ids", request.target_ids, BATCH)
        targets = [_other("target_ids", account_id, target) for target in request.target_ids]
        return pb.BatchFollowResponse(refused_target_ids=await self._writer.follow_many(account_id, targets))

    async def ListFollowers(self, request: pb.ListFollowersRequest, context: Context) -> pb.ListFollowersResponse:
        accounts, cursor = await self._reader.followers(*_page(request))
        return pb.ListFollowersResponse(account_ids=accounts, next_cursor=cursor)

    async def ListFollowing(self, request: pb.ListFollowingRequest, context: Context) -> pb.ListFollowingResponse:
        accounts, cursor = await self._reader.following(*_page(request))
        return pb.ListFollowingResponse(account_ids=accounts, next_cursor=cursor)

    async def ShowLess(self, request: pb.ShowLessRequest, context: Context) -> pb.ShowLessResponse:
        await self._writer.show_less(*_pair(request))
        return pb.ShowLessResponse()

    async def UndoShowLess(self, request: pb.UndoShowLessRequest, context: Context) -> pb.UndoShowLessResponse:
        await self._writer.undo_show_less(*_pair(request))
        return pb.UndoShowLessResponse()

    async def ListBlocks(self, request: pb.ListBlocksRequest, context: Context) -> pb.ListBlocksResponse:
        accounts, cursor = await self._reader.targets(Tie.BLOCKS, *_page(request))
        return pb.ListBlocksResponse(account_ids=accounts, next_cursor=cursor)

    async def ListMutes(self, request: pb.ListMutesRequest, context: Context) -> pb.ListMutesResponse:
        accounts, cursor = await self._reader.targets(Tie.MUTES, *_page(request))
        return pb.ListMutesResponse(account_ids=accounts, next_cursor=cursor)

    async def ListShownLess(self, request: pb.ListShownLessRequest, context: Context) -> pb.ListShownLessResponse:
        accounts, cursor = await self._reader.shown_less(*_page(request))
        return pb.ListShownLessResponse(account_ids=accounts, next_cursor=cursor)

"""`RankerService`: a local ranker, offered to feed servers."""

import asyncio
from dataclasses import dataclass

import grpc

from feature_store.request import FeatureRequest
from feed_server import limits
from feed_server.api.grpc.errors import Context, abort
from feed_storage.errors import NotAllowed
from homefeed.v1 import ranker_pb2 as pb
from homefeed.v1.ranker_pb2_grpc import RankerServiceServicer
from ranker.ranking import Ranker, RankerOverloaded
from ranker.serving import wire


@dataclass
class RankerService(RankerServiceServicer):
    ranker: Ranker
    store_id: str
    # The seconds given to a call that has no deadline.
    patience: float

    async def Rank(self, request: pb.RankRequest, context: Context) -> pb.RankResponse:
        remaining = context.time_remaining()
        deadline = asyncio.get_running_loop().time() + (self.patience if remaining is None else remaining)
        candidates = self._checked(request.candidates)
        try:
            ranking = await self.ranker.rank(
                candidates, deadline, version=request.model_version, weights=dict(request.weights)
            )
        except TimeoutError:
            await abort(context, grpc.StatusCode.DEADLINE_EXCEEDED, "ranking missed its deadline")
        except RankerOverloaded as error:
            await abort(context, grpc.StatusCode.RESOURCE_EXHAUSTED, str(error))
        return wire.ranking_to_proto(ranking)

    async def ExplainScore(self, request: pb.ExplainScoreRequest, context: Context) -> pb.ExplainScoreResponse:
        candidates = self._checked(request.candidates)
        try:
            explanation = await self.ranker.explain(
                candidates, version=request.model_version, weights=dict(request.weights)
            )
        except RankerOverloaded as error:
            await abort(context, grpc.StatusCode.RESOURCE_EXHAUSTED, str(error))
        return pb.ExplainScoreResponse(explanation=wire.explanation_to_proto(explanation))

    def _checked(self, candidates: pb.Candidates) -> FeatureRequest:
        if candidates.store_id != self.store_id:
            raise NotAllowed("store_id: this ranker uses another store; give it the feed server's settings")
        request = wire.request_from_proto(candidates)
        limits.check_count("rows", request.rows, limits.BATCH)
        return request

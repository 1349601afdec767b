"""Rankings, explanations and their requests, to and from the messages of `RankerService`."""

import numpy as np

from feature_store.request import FeatureRequest
from feed_storage.errors import Invalid, Unavailable
from feed_storage.records.ranking_rows import ROW
from homefeed.v1 import ranker_pb2 as pb
from ranker.ranking import Explanation, FeatureEffect, HeadPrediction, Ranking


def request_to_proto(request: FeatureRequest, store_id: str) -> pb.Candidates:
    return pb.Candidates(
        store_id=store_id,
        viewer=request.viewer,
        viewer_id=request.viewer_id,
        now_ms=request.now,
        rows=request.rows.tobytes(),
        following=request.following.tolist(),
        context=request.context,
    )


def request_from_proto(message: pb.Candidates) -> FeatureRequest:
    if len(message.rows) % ROW.itemsize:
        raise Invalid(f"rows: must be a whole number of rows of {ROW.itemsize} bytes")
    rows, following = np.frombuffer(message.rows, ROW), np.array(message.following, np.int64)
    return FeatureRequest(message.viewer, message.viewer_id, message.now_ms, rows, following, dict(message.context))


def ranking_to_proto(ranking: Ranking) -> pb.RankResponse:
    return pb.RankResponse(
        model_version=ranking.model_version,
        scores=ranking.scores.tolist(),
        head_names=ranking.head_names,
        head_scores=np.asarray(ranking.head_scores, "<f8").tobytes(),
        feature_names=ranking.feature_names,
        features=np.asarray(ranking.features, "<f4").tobytes(),
        features_missing=ranking.features_missing,
        first_stage=ranking.first_stage,
        first_stage_blend=ranking.first_stage_blend,
    )


def ranking_from_proto(message: pb.RankResponse, posts: int) -> Ranking:
    heads, features = tuple(message.head_names), tuple(message.feature_names)
    scores = np.array(message.scores, np.float64)
    head_scores, values = message.head_scores, message.features
    if (len(scores), len(head_scores), len(values)) != (posts, posts * len(heads) * 8, posts * len(features) * 4):
        raise Unavailable(f"the ranker's answer does not fit the {posts} posts that it was asked about")
    if not np.isfinite(scores).all():
        raise Unavailable("the ranker gave a score that is not a finite number")
    return Ranking(
        model_version=message.model_version,
        scores=scores,
        head_names=heads,
        head_scores=np.frombuffer(head_scores, "<f8").reshape(posts, len(heads)),
        feature_names=features,
        features=np.frombuffer(values, "<f4").reshape(posts, len(features)),
        features_missing=message.features_missing,
        first_stage=dict(message.first_stage),
        first_stage_blend=message.first_stage_blend,
    )


def explanation_to_proto(explanation: Explanation) -> pb.ScoreExplanation:
    return pb.ScoreExplanation(
        model_version=explanation.model_version,
        score=explanation.score,
        base_score=explanation.base_score,
        heads=[pb.HeadPrediction(name=h.name, prediction=h.prediction, weight=h.weight) for h in explanation.heads],
        features=[pb.FeatureEffect(name=f.name, value=f.value, effect=f.effect) for f in explanation.features],
        features_missing=explanation.features_missing,
    )


def explanation_from_proto(message: pb.ScoreExplanation) -> Explanation:
    return Explanation(
        model_version=message.model_version,
        score=message.score,
        base_score=message.base_score,
        heads=[HeadPrediction(h.name, h.prediction, h.weight) for h in message.heads],
        features=[FeatureEffect(f.name, f.value if f.HasField("value") else None, f.effect) for f in message.features],
        features_missing=message.features_missing,
    )

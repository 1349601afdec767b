"""What a feed asks of a ranker, wherever that runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from feature_store.request import FeatureRequest


@dataclass(frozen=True, slots=True)
class Ranking:
    """Each array has one row for each post of the request."""

    model_version: str
    scores: NDArray[np.float64]
    head_names: Sequence[str]
    head_scores: NDArray[np.float64]
    # The values that were read, for the training log.
    feature_names: Sequence[str]
    features: NDArray[np.float32]
    features_missing: bool
    # The version's, by which a server learns that of a remote ranker.
    first_stage: Mapping[str, float] = field(default_factory=dict)
    first_stage_blend: float = 0.0


@dataclass(frozen=True, slots=True)
class HeadPrediction:
    name: str
    prediction: float
    weight: float


@dataclass(frozen=True, slots=True)
class FeatureEffect:
    name: str
    # None if it is unknown.
    value: float | None
    effect: float


@dataclass(frozen=True, slots=True)
class Explanation:
    model_version: str
    score: float
    # With the effects of all features, listed or not, it adds up to `score`.
    base_score: float
    heads: Sequence[HeadPrediction]
    # Those that moved the score most, the largest move first.
    features: Sequence[FeatureEffect]
    features_missing: bool


class RankerOverloaded(Exception):
    """So much is waiting that the request was not even tried."""


class RanksPosts(Protocol):
    """`version` names one to use instead of the live one, and `weights` replace its own for the heads that they name.

    A ranker that can't answer raises `RankerOverloaded`, or a `FeedError` that says why.
    """

    def first_stage(self, version: str | None = None) -> Mapping[str, float]:
        """The version's weights for the cheap score. It never waits, so they are empty until the version is known."""

    async def rank(
        self,
        request: FeatureRequest,
        deadline: float,
        *,
        version: str | None = None,
        weights: Mapping[str, float] | None = None,
    ) -> Ranking:
        """`deadline` is on the event loop's clock. Raises `TimeoutError` there, whatever it is waiting for."""


class Ranker(RanksPosts, Protocol):
    async def explain(
        self, request: FeatureRequest, *, version: str | None = None, weights: Mapping[str, float] | None = None
    ) -> Explanation:
        """For a request with one post."""

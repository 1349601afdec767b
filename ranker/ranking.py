"""What a feed asks of a ranker, wherever that runs."""

from collections.abc import Sequence
from dataclasses import dataclass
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


class RankerOverloaded(Exception):
    """So much is waiting that the request was not even tried."""


class Ranker(Protocol):
    async def rank(self, request: FeatureRequest, deadline: float) -> Ranking:
        """`deadline` is on the event loop's clock. Raises `TimeoutError` there, whatever it is waiting for."""

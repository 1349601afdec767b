"""How a feed ranks: the settings that an experiment can vary."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Policy:
    # The deadlines of the sources, and of features and model together.
    source_seconds: float
    rank_seconds: float
    # How many of the newest followed entries are candidates, and how many candidates the model scores.
    candidates: int = 500
    ranked: int = 100
    # How many followed celebrities' timelines are read for candidates.
    celebrities: int = 20
    recommendation_share: float = 0.2
    # The most posts in a row by one author.
    author_run: int = 2
    # For requests that name no order.
    chronological: bool = False
    # In place of the live version and its own weights.
    model: str | None = None
    weights: Mapping[str, float] | None = None

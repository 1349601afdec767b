"""What one post's score is made of, from LightGBM's contributions."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from ranker.ranking import Explanation, FeatureEffect, HeadPrediction
from ranker.scoring.kernel import linked
from ranker.scoring.model_text import Floats
from ranker.scoring.scorer import Scorer

LISTED_FEATURES = 10

_SMALLEST_MOVE = 1e-6


def explain(
    scorer: Scorer, values: NDArray[np.float32], features_missing: bool, weights: Mapping[str, float] | None = None
) -> Explanation:
    """`values` has one row."""
    scores, used = scorer.score(values, weights), scorer.weights(weights)
    effects = np.zeros(len(scorer.feature_names))
    for head, columns in enumerate(scorer.columns):
        # LightGBM has no contributions for linear trees, so all that such a head gives counts as base.
        if not scorer.headers[head].linear:
            np.add.at(effects, columns, used[head] * _moves(scorer, head, values[:, columns]))
    largest = [int(column) for column in np.argsort(-abs(effects), kind="stable")[:LISTED_FEATURES] if effects[column]]
    known = [None if math.isnan(value) else value for value in values[0].tolist()]
    return Explanation(
        model_version=scorer.version.name,
        score=float(scores.total[0]),
        base_score=float(scores.total[0] - effects.sum()),
        heads=list(map(HeadPrediction, scorer.head_names, scores.heads[0].tolist(), used.tolist())),
        features=[FeatureEffect(scorer.feature_names[at], known[at], float(effects[at])) for at in largest],
        features_missing=features_missing,
    )


def _moves(scorer: Scorer, head: int, values: NDArray[np.float32]) -> Floats:
    """Converts contributions from raw units, such as log odds, to proportional shares of the prediction's change."""
    raw = np.asarray(scorer.booster(head).predict(values, pred_contrib=True, num_threads=1))[0] * scorer.slopes[head]
    contributions: Floats = raw[:-1]
    base, link = float(raw[-1] + scorer.intercepts[head]), int(scorer.links[head])
    move = float(contributions.sum())
    move = move if abs(move) > _SMALLEST_MOVE else _SMALLEST_MOVE
    return contributions * (linked(base + move, link) - linked(base, link)) / move

"""The simple orders that a model has to beat."""

import numpy as np

from candidates.first_stage import cheap_score
from feed_storage.records.clock import HOUR, SECOND
from ranker.scoring.model_text import Floats
from ranker.training.examples import Chunk

_AGE, _ENGAGEMENTS, _AFFINITY = "request__post_age_seconds", "post_stats__engagements", "viewer_author__engagements"
BASELINE_FEATURES = (_AGE, _ENGAGEMENTS, _AFFINITY)


def baselines(examples: Chunk) -> dict[str, Floats]:
    seconds, engagements, affinity = (
        np.fmax(examples.column(name), 0).astype(np.float64) for name in BASELINE_FEATURES
    )
    age = seconds * SECOND
    return {
        "newest_first": -age,
        "hot": (engagements + 1) / (age / HOUR + 2) ** 1.8,
        "cheap_score": cheap_score(age.astype(np.int64), affinity),
    }

"""The first stage's recall: how many of the posts that the model would rank first get past the cheap score."""

import numpy as np

from ranker.evaluation.baselines import baselines
from ranker.evaluation.metrics import ranks
from ranker.scoring.scorer import Scorer
from ranker.training.cases import UNKNOWN_POSITION, Cases
from ranker.training.examples import Examples
from ranker.training.material import Material
from ranker.training.replay_cases import NewestPosts

GATHERED, KEPT, FIRST_PAGE = 500, 100, 20
MOST_CASES = 300


def survivors(material: Material, cases: Cases, scorer: Scorer) -> float | None:
    """Of the model's top 20 among the 500 newest posts of others, the mean number in the cheap score's top 100."""
    some = cases.rows[cases.starts[:: len(cases) // MOST_CASES + 1]]
    newest = NewestPosts(material.past.scratch).before(
        some["viewer"], some["time"], GATHERED, np.zeros_like(some["post"])
    )
    newest[np.count_nonzero(newest, axis=1) < FIRST_PAGE] = 0
    case, rank = newest.nonzero()
    if not len(case):
        return None
    rows = some[case]
    rows["post"], rows["rank"], rows["position"] = newest[case, rank], rank, UNKNOWN_POSITION
    wide, surviving = Cases(rows, {}), 0
    for examples in Examples(material, wide, scorer.feature_names).chunks():
        posts, sizes = examples.cases.rows["post"], examples.cases.sizes
        best = ranks(scorer.score(examples.values).total, posts, sizes) < FIRST_PAGE
        surviving += int((best & (ranks(baselines(examples)["cheap_score"], posts, sizes) < KEPT)).sum())
    return surviving / len(wide)

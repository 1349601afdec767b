"""The first stage's recall: how many of the posts that the model would rank first get past the cheap score."""

from collections import defaultdict
from collections.abc import Sequence

from ranker.evaluation.baselines import baselines
from ranker.evaluation.metrics import ranks
from ranker.scoring.scorer import Scorer
from ranker.training.case import Case
from ranker.training.examples import Progress, all_at_once
from ranker.training.replay_cases import newest
from ranker.training.sources import Material

GATHERED, KEPT, FIRST_PAGE = 500, 100, 20
MOST_CASES = 300


def survivors(material: Material, cases: Sequence[Case], scorer: Scorer, progress: Progress) -> float | None:
    """Of the model's top 20 among the 500 newest posts of others, the mean number in the cheap score's top 100."""
    ids, written = sorted(material.past.posts), defaultdict(set)
    for post in material.past.posts.values():
        written[post.author].add(post.id)
    wide = [
        Case(case.time, case.viewer, posts, {}, context=case.context)
        for case in cases[:: len(cases) // MOST_CASES + 1]
        if len(posts := newest(ids, case.time, GATHERED, written[case.viewer])) >= FIRST_PAGE
    ]
    if not wide:
        return None
    examples = all_at_once(material, wide, scorer.feature_names, progress)
    best = ranks(scorer.score(examples.values).total, examples.posts, examples.sizes) < FIRST_PAGE
    kept = ranks(baselines(examples)["cheap_score"], examples.posts, examples.sizes) < KEPT
    return float((best & kept).sum() / len(wide))

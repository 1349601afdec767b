"""Negative downsampling, which bounds the time and memory that fitting takes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from feed_storage.records.ids import Mask
from ranker.scoring.model_text import Floats
from ranker.training.case import Case


@dataclass(frozen=True)
class Sample:
    cases: list[Case]
    # For each row of those: its chance of being drawn, and whether it was. The others are here for their actions.
    chance: Floats
    drawn: Mask


def sample(cases: Sequence[Case], seed: int, budget: int) -> Sample:
    """A case's first posts are the likeliest to be sampled, because they are the hardest negatives."""
    sizes = np.array([len(case.posts) for case in cases])
    ranks = np.arange(1, sizes.max() + 1)
    cases_reaching = len(sizes) - np.sort(sizes).searchsorted(ranks)
    for scale in ranks[-1] * 0.95 ** np.arange(1000):
        by_rank = np.minimum(scale / ranks, 1)
        if by_rank @ cases_reaching <= budget:
            break
    random = np.random.default_rng(seed)
    thinned, chance, drawn = [], [], []
    for case in cases:
        lucky = (random.random(len(case.posts)) < by_rank[: len(case.posts)]).tolist()
        if kept := [rank for rank, post in enumerate(case.posts) if lucky[rank] or post in case.outcomes]:
            positions = [case.positions[rank] for rank in kept] if case.positions else ()
            thinned.append(replace(case, posts=[case.posts[rank] for rank in kept], positions=positions))
            chance.append(by_rank[kept])
            drawn += [lucky[rank] for rank in kept]
    return Sample(thinned, np.concatenate(chance), np.array(drawn))

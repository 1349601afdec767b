"""Thins out the posts that nothing was done to, which bounds the time and memory that fitting takes."""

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
    """A case's first posts are the likeliest to be drawn: they are the hardest to tell from the chosen ones."""
    sizes = np.array([len(case.posts) for case in cases])
    places = np.arange(1, sizes.max() + 1)
    cases_reaching = len(sizes) - np.sort(sizes).searchsorted(places)
    for scale in places[-1] * 0.95 ** np.arange(1000):
        by_place = np.minimum(scale / places, 1)
        if by_place @ cases_reaching <= budget:
            break
    random = np.random.default_rng(seed)
    thinned, chance, drawn = [], [], []
    for case in cases:
        lucky = (random.random(len(case.posts)) < by_place[: len(case.posts)]).tolist()
        if kept := [place for place, post in enumerate(case.posts) if lucky[place] or post in case.outcomes]:
            positions = [case.positions[place] for place in kept] if case.positions else ()
            thinned.append(replace(case, posts=[case.posts[place] for place in kept], positions=positions))
            chance.append(by_place[kept])
            drawn += [lucky[place] for place in kept]
    return Sample(thinned, np.concatenate(chance), np.array(drawn))

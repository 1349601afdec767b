"""Learns a version's first stage: the weights of the cheap score, and how much that counts beside the model's score.

The weights are those that best find the post that the viewer chose and, for a quarter as much, the posts that the model
ranks first. A model that learned from impressions says what a viewer does with a post once it is shown. It knows
nothing of posts unlike those that were shown, such as much older ones, and the viewers' choices keep those down.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from candidates.cheap_score import direction_of, signal_names, weights_for
from candidates.policy import PAGE
from candidates.sets import is_first, is_in
from feed_server.definitions.definition import FOR_YOU
from feed_storage.records.ids import Ints, Mask
from feed_tools.offline.engagements import first_engagements
from feed_tools.offline.past_feeds import Begun, Community, open_past_feeds
from ranker.evaluation.evaluate import engaging_actions
from ranker.scoring.model_text import Floats
from ranker.scoring.scorer import Scorer
from ranker.training.sources import StoredCases
from ranker.version import Version

_Bounds = tuple[float | None, float | None]

# It learns at the instants of a tenth of the cases, within these bounds.
_FEWEST_INSTANTS, _MOST_INSTANTS = 10, 300
# The default weights count as much as a fraction of one instant. They stand for a signal that never varied.
_PRIOR = 0.3
# What the model's best posts are worth together, where the viewer's choice is worth 1.
_MODELS_WORTH = 0.25
# Choices follow what the live feed showed, so they would often have the cheap score overrule the model altogether.
_MOST_LEARNED_BLEND = 0.5
# A score below this share of an instant's best is taken to be that share, so that it has a logarithm.
_LEAST_SCORE = 1e-4


class FirstStage(NamedTuple):
    weights: dict[str, float]
    blend: float


class _Instant(NamedTuple):
    """Each array has a row for each candidate."""

    signals: Floats
    scores: Floats
    is_chosen: Mask


async def learn_first_stage(version: Version, community: Community, period: StoredCases) -> FirstStage:
    """From the candidates of `for_you` at some of the period's engagements. It has no weights if there are none."""
    count = min(max(len(period) // 10, _FEWEST_INSTANTS), _MOST_INSTANTS)
    engagements, instants = first_engagements(period, engaging_actions(version), count), []
    if not engagements.sample:
        return FirstStage({}, 0)
    async with open_past_feeds(community, engagements, [Scorer(version)]) as past:
        feed = past.feeds[FOR_YOU]
        for done, (instant, viewer, chosen) in enumerate(engagements.sample):
            community.material.progress("Learning the first stage", done, len(engagements.sample))
            await past.move_to(instant)
            begun = await past.begin(feed, viewer, version.name)
            stage, some = begun.trace.first_stage, unseen_candidates(begun)
            if len(some) > PAGE:
                posts = stage.entries.post[some]
                instants.append(_Instant(stage.signals[some], await past.scores(begun, posts), posts == chosen))
    if not instants:
        return FirstStage({}, 0)
    names = signal_names(feed.sources)
    weights = _fit_weights(instants, weights_for(feed.sources, {}), names).round(4)
    return FirstStage(dict(zip(names, weights.tolist(), strict=True)), _fit_blend(instants, weights))


def unseen_candidates(begun: Begun) -> Ints:
    """The index, among the first stage's entries, of each post of others that the viewer has yet to see."""
    entries, viewer = begun.trace.first_stage.entries, begun.context.viewer
    return np.flatnonzero(
        is_first(entries.post) & ~is_in(entries.post, viewer.seen) & (entries.author != viewer.number)
    )


def _worth(instant: _Instant) -> Floats:
    """Shares that add up to 1. The model's best posts have theirs by NDCG's discount, and equal scores get the same."""
    better = len(instant.scores) - np.sort(instant.scores).searchsorted(instant.scores, "right")
    discounts = (better < PAGE) / np.log2(better + 2)
    worth: Floats = _MODELS_WORTH * discounts / discounts.sum() + instant.is_chosen
    return worth / float(worth.sum())


def _fit_weights(instants: list[_Instant], start: Floats, names: list[str]) -> Floats:
    bounds = [{1: (0, None), -1: (None, 0), 0: (None, None)}[direction_of(name)] for name in names]
    return _fit_softmax([(each.signals, _worth(each)) for each in instants], start, bounds)


def _fit_blend(instants: list[_Instant], weights: Floats) -> float:
    """The weight of the cheap score over that of the model's log score, when the two together predict the choices."""
    lessons = []
    for signals, scores, is_chosen in instants:
        if is_chosen.any() and scores.max() > 0:
            log_scores = np.log(np.maximum(scores / scores.max(), _LEAST_SCORE))
            lessons.append((np.column_stack([log_scores, signals @ weights]), is_chosen.astype(np.float64)))
    if len(lessons) < _FEWEST_INSTANTS:
        return 0
    of_model, of_cheap = _fit_softmax(lessons, np.array([1.0, 0]), [(0, None)] * 2).tolist()
    return round(float(of_cheap / max(of_model, of_cheap / _MOST_LEARNED_BLEND)), 2) if of_cheap else 0


def _fit_softmax(lessons: list[tuple[Floats, Floats]], start: Floats, bounds: Sequence[_Bounds]) -> Floats:
    """A weight for each column. Each lesson is the columns of an instant's candidates, and their worth."""
    columns, worth = map(np.concatenate, zip(*lessons, strict=True))
    sizes = np.array([len(each) for each, _ in lessons])

    def loss_and_gradient(weights: Floats) -> tuple[float, Floats]:
        scores, moved = columns @ weights, weights - start
        log_chances = scores - np.logaddexp.reduceat(scores, sizes.cumsum() - sizes).repeat(sizes)
        loss = _PRIOR / 2 * (moved @ moved) - worth @ log_chances
        return float(loss), _PRIOR * moved + (np.exp(log_chances) - worth) @ columns

    weights: Floats = minimize(loss_and_gradient, start, jac=True, bounds=bounds, options={"ftol": 1e-7}).x
    return weights

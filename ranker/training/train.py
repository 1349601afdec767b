"""Training from end to end: choose the cases, divide them in time, and fit a model for each action."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from lightgbm.basic import LightGBMError

from feature_store.arithmetic import FEATURES
from feature_store.online.catalog import BUILT_IN, CONTEXT
from feed_storage.errors import Invalid, NotAllowed
from ranker.training.case import Case
from ranker.training.examples import Examples, Progress, all_at_once, quietly
from ranker.training.fitting import Fitted, Inputs, Lesson, fit
from ranker.training.options import Options
from ranker.training.own_features import own_feature_types
from ranker.training.parameters import lightgbm_parameters
from ranker.training.sampling import Sample, sample
from ranker.training.selection import context_kinds, select
from ranker.training.sources import Material, split
from ranker.version import DEFAULT_WEIGHTS, Version, new_version

FEWEST_CASES = 10
# The share of the training cases, the latest, on which boosting stops and the result is calibrated.
VALIDATION = 0.15

_DIRECTIONS = {feature.name: feature.direction for feature in FEATURES}


def train(name: str, material: Material, options: Options, progress: Progress = quietly) -> Version:
    """The version's facts say what it learned from, and what was left out and why."""
    parameters = lightgbm_parameters(options.parameters, options.seed)
    source, all_cases = material.cases(options.source, options.period)
    cases, held_out = split(all_cases, options.holdout)
    _, validation = split(cases, VALIDATION)
    if len(cases) < FEWEST_CASES or not validation:
        raise NotAllowed(
            f"too little to train on: the source `{source}` has {len(all_cases):,} cases in the period, and training"
            f" needs {FEWEST_CASES} at different times beside those held out; serve more sessions or import history"
        )
    weights, left_out = _heads(cases, options)
    context, own = context_kinds(cases), own_feature_types(material.feature_repo, options.features)
    drawn = sample(cases, options.seed, options.most_negatives)
    examples = _varying(all_at_once(material, drawn.cases, select(options.features, context, own), progress))
    categorical = [column for column, feature in enumerate(examples.names) if context.get(feature)]

    fitted: dict[str, Fitted] = {}
    for head, weight in weights.items():
        way = int(np.sign(weight)) if options.monotone else 0
        inputs = Inputs(examples.names, categorical, [way * _DIRECTIONS.get(feature, 0) for feature in examples.names])
        lesson = _lesson(examples, drawn, head, validation[0].time)
        try:
            fitted[head] = fit(lesson, inputs, parameters, f"Fitting {head}", progress)
        except (LightGBMError, ValueError, TypeError) as error:
            raise Invalid(f"param: LightGBM refused to train: {str(error).strip()}") from error

    return new_version(
        name,
        {head: result.model for head, result in fitted.items()},
        {feature: own.get(feature, BUILT_IN.get(feature, CONTEXT).type) for feature in examples.names},
        weights=weights,
        calibrations={head: result.calibration for head, result in fitted.items()},
        trained_until=cases[-1].time,
        facts={
            "source": source.value,
            "since": cases[0].time,
            "cases": len(cases),
            "held_out_cases": len(held_out),
            "rows": len(examples.values),
            "examples": {head: int(examples.label(head).sum()) for head in fitted},
            "trees": {head: result.trees for head, result in fitted.items()},
            "position_effects": {head: result.position_effects for head, result in fitted.items()},
            "left_out": left_out,
            "monotone": options.monotone,
            "parameters": {key: value for key, value in parameters.items() if key != "num_threads"},
        },
    )


def _heads(cases: Sequence[Case], options: Options) -> tuple[dict[str, float], dict[str, str]]:
    """The weight of each action that can be learned, and why each other can't."""
    counts = Counter(action for case in cases for done in case.outcomes.values() for action in done)
    rows, fewest = sum(len(case.posts) for case in cases), options.fewest_examples
    known = DEFAULT_WEIGHTS | dict(options.weights)
    weights, left_out = {}, {}
    for head in options.heads or dict.fromkeys([*known, *sorted(counts)]):
        if head not in known:
            left_out[head] = f"it has no weight; give one, as in --weight {head}=1"
        elif counts[head] < fewest:
            left_out[head] = f"{counts[head]:,} examples, and {fewest:,} are needed"
        elif rows - counts[head] < fewest:
            left_out[head] = f"{rows - counts[head]:,} examples without it, and {fewest:,} are needed"
        else:
            weights[head] = known[head]
    if not weights:
        causes = "; ".join(f"{head}: {cause}" for head, cause in left_out.items())
        raise NotAllowed(f"no action has enough examples to learn from ({causes}); record or import more of them")
    return weights, left_out


def _varying(examples: Examples) -> Examples:
    """Drops constant features, which teach nothing and would only add a dependency to the model."""
    values = examples.values
    unknown = np.isnan(values)
    # A user's feature may be a flag that is either 1 or absent.
    is_flag = unknown.any(axis=0) & ~unknown.all(axis=0) & np.array([name not in BUILT_IN for name in examples.names])
    varies = (np.fmin.reduce(values) < np.fmax.reduce(values)) | is_flag
    if not varies.any():
        raise NotAllowed("feature: none of the chosen features varies in the period; choose others")
    names = [name for name, kept in zip(examples.names, varies, strict=True) if kept]
    return replace(examples, names=names, values=values.compress(varies, axis=1))


def _lesson(examples: Examples, drawn: Sample, head: str, validation_from: int) -> Lesson:
    label = examples.label(head)
    # A post that is here only for another action would make this one's negatives a biased sample.
    rows = drawn.drawn | label
    earlier = np.repeat([case.time < validation_from for case in examples.cases], examples.sizes)[rows]
    return Lesson(examples.values[rows], label[rows], drawn.chance[rows], examples.positions[rows], int(earlier.sum()))

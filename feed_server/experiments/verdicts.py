"""Says in plain words whether a variant is better, worse, or not known yet."""

from dataclasses import dataclass
from math import ceil, isnan

from feed_server.experiments.metric_names import LOWER_IS_BETTER
from feed_server.experiments.state import Experiment
from feed_server.experiments.statistics import FEWEST_VIEWERS, growth_needed
from feed_storage.records.clock import DAY
from homefeed.v1 import experiment_pb2 as pb

# A smaller lift than this would take more viewers than is worth saying.
_SMALLEST_LIFT = 0.01
_MOST_VIEWERS = 4e9


@dataclass(frozen=True)
class Grounds:
    experiment: Experiment
    until: int
    split_passed: bool
    # Of the whole experiment, sampled or not.
    viewers: float
    alpha: float


def judge(result: pb.VariantResult, grounds: Grounds, standard_error: float, sessions: float) -> None:
    """Fills in the verdict from the first of the result's metrics."""
    experiment, metric = grounds.experiment, result.metrics[0]
    declaration, effect = experiment.declaration, metric.effect
    days = (grounds.until - experiment.started) / DAY
    result.verdict = pb.VERDICT_NOT_KNOWN
    opening = f"{result.name} against {declaration.control_name}: not known{'' if experiment.ended else ' yet'}."
    if not grounds.split_passed:
        result.explanation = f"{opening} The split check failed, so the groups can't be compared."
    elif isnan(standard_error):
        result.explanation = (
            f"{opening} An interval needs {metric.name} to vary among at least {FEWEST_VIEWERS} viewers on each side."
        )
        if (missing := FEWEST_VIEWERS * len(experiment.variants) - grounds.viewers) > 0:
            result.more_viewers_needed = ceil(missing)
            result.explanation += f" It needs at least {result.more_viewers_needed} more viewers."
    elif effect.low <= 0 <= effect.high:
        size = max(abs(effect.difference), _SMALLEST_LIFT * abs(effect.control_value))
        more = (growth_needed(size, standard_error, sessions, grounds.alpha) - 1) * grounds.viewers
        result.more_viewers_needed = ceil(float(f"{min(more, _MOST_VIEWERS):.2g}"))
        what = "this size" if size == abs(effect.difference) else f"{_SMALLEST_LIFT:.0%}"
        result.explanation = (
            f"{opening} {_finding(metric)} Roughly {result.more_viewers_needed:,} more viewers would settle "
            f"a difference of {what}."
        )
    elif days < declaration.min_days:
        result.explanation = (
            f"{opening} {_finding(metric)} But it has run for {days:.1f} of at least {declaration.min_days:g} days."
        )
    else:
        lower_is_better = declaration.lower_is_better
        if lower_is_better is None:
            lower_is_better = metric.name in LOWER_IS_BETTER
        is_better = (effect.difference < 0) == lower_is_better
        result.verdict = pb.VERDICT_BETTER if is_better else pb.VERDICT_WORSE
        word = "better" if is_better else "worse"
        result.explanation = f"{result.name} is {word} than {declaration.control_name}. {_finding(metric)}"


def in_figures(effect: pb.Effect) -> str:
    """As a lift where that has bounds, and otherwise as a difference."""
    if effect.HasField("lift_low"):
        return f"{effect.lift:+.1%} ({effect.lift_low:+.1%} to {effect.lift_high:+.1%})"
    bounds = f" ({effect.low:+.2g} to {effect.high:+.2g})" if effect.HasField("low") else ""
    return f"{effect.difference:+.2g}{bounds}"


def _finding(metric: pb.MetricResult) -> str:
    effect = metric.effect
    return f"Its {metric.name} is {metric.value:.4g} against {effect.control_value:.4g}: {in_figures(effect)}."

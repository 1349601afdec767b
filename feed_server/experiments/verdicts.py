"""Says in plain words whether a variant is better, worse, or not known yet."""

from dataclasses import dataclass
from math import ceil, isclose, isnan

from feed_server.experiments.declaration import DEFAULT_FEED
from feed_server.experiments.effects import MetricComparison
from feed_server.experiments.metric_names import LOWER_IS_BETTER, is_built_in
from feed_server.experiments.state import Experiment
from feed_server.experiments.statistics import FEWEST_VIEWERS, growth_needed
from feed_storage.records.clock import DAY
from homefeed.v1 import experiment_pb2 as pb

# A smaller lift than this would take more viewers than is worth saying.
_SMALLEST_LIFT = 0.01
# The API counts viewers in 32 bits.
MOST_VIEWERS = 4e9


@dataclass(frozen=True)
class Grounds:
    experiment: Experiment
    until: int
    split_passed: bool
    # Of the whole experiment, sampled or not.
    viewers: float
    alpha: float

    @property
    def days(self) -> float:
        return (self.until - self.experiment.started) / DAY

    @property
    def is_early(self) -> bool:
        return self.days < self.experiment.declaration.min_days


def judge(result: pb.VariantResult, grounds: Grounds, primary: MetricComparison, sessions: float) -> None:
    """Fills in each metric's verdict, and from the first the variant's."""
    metric, *others = result.metrics
    for other in others:
        other.verdict = _verdict(other, grounds)
    result.verdict = metric.verdict = primary_verdict(metric, grounds, primary)
    result.warnings.extend(_harm_beside_the_verdict(result, grounds))

    experiment, effect, standard_error = grounds.experiment, metric.effect, float(primary.adjusted.standard_error[-1])
    declaration = experiment.declaration
    opening = f"{result.name} against {declaration.control_name}: not known{'' if experiment.ended else ' yet'}."
    if result.verdict != pb.VERDICT_NOT_KNOWN:
        word = "better" if result.verdict == pb.VERDICT_BETTER else "worse"
        result.explanation = f"{result.name} is {word} than {declaration.control_name}. {_finding(metric)}"
    elif not grounds.split_passed:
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
        result.more_viewers_needed = roughly(more)
        what = "this size" if size == abs(effect.difference) else f"{_SMALLEST_LIFT:.0%}"
        result.explanation = (
            f"{opening} {_finding(metric)} Roughly {result.more_viewers_needed:,} more viewers would settle "
            f"a difference of {what}."
        )
    elif _is_contradicted(primary):
        result.explanation = (
            f"{opening} {_finding(metric)} But as measured it surely moved the other way, "
            "so the busiest viewers may respond differently from the rest."
        )
    else:
        result.explanation = (
            f"{opening} {_finding(metric)} But it has run for {grounds.days:.1f} of at least "
            f"{declaration.min_days:g} days."
        )


def primary_verdict(metric: pb.MetricResult, grounds: Grounds, compared: MetricComparison) -> pb.Verdict.ValueType:
    return pb.VERDICT_NOT_KNOWN if grounds.is_early or _is_contradicted(compared) else _verdict(metric, grounds)


def warnings_of(result: pb.VariantResult, experiment: Experiment) -> list[str]:
    if not result.empty_page_viewers:
        return []
    warning = f"{result.empty_page_viewers:,} of the {result.viewers:,} viewers of {result.name} opened an empty feed."
    if experiment.feed == DEFAULT_FEED and experiment.treatment(result.name).order == "chronological":
        warning += (
            " A chronological feed recommends nothing, so those who follow nobody get no posts,"
            " and the effect is not one of the order alone."
        )
    return [warning]


def roughly(viewers: float) -> int:
    return ceil(float(f"{min(viewers, MOST_VIEWERS):.2g}"))


def in_figures(effect: pb.Effect) -> str:
    """As a lift where that has bounds, and otherwise as a difference."""
    if effect.HasField("lift_low"):
        return f"{effect.lift:+.1%} ({effect.lift_low:+.1%} to {effect.lift_high:+.1%})"
    bounds = f" ({effect.low:+.2g} to {effect.high:+.2g})" if effect.HasField("low") else ""
    return f"{effect.difference:+.2g}{bounds}"


def _harm_beside_the_verdict(result: pb.VariantResult, grounds: Grounds) -> list[str]:
    """What somebody who read only "better" or "not known yet" would miss."""
    primary, control = result.metrics[0], grounds.experiment.declaration.control_name
    if grounds.is_early and _verdict(primary, grounds) == pb.VERDICT_WORSE:
        return [f"So far {result.name} is worse than {control} on {primary.name}: {in_figures(primary.effect)}."]
    worse = [metric.name for metric in result.metrics if metric.verdict == pb.VERDICT_WORSE]
    if worse and result.verdict == pb.VERDICT_BETTER:
        return [f"{result.name} is worse than {control} on metrics that don't decide: {', '.join(worse)}."]
    return []


def _verdict(metric: pb.MetricResult, grounds: Grounds) -> pb.Verdict.ValueType:
    effect, declaration = metric.effect, grounds.experiment.declaration
    if not (grounds.split_passed and effect.HasField("low")) or effect.low <= 0 <= effect.high:
        return pb.VERDICT_NOT_KNOWN
    is_primary, lower_is_better = metric.name == declaration.primary_metric, metric.name in LOWER_IS_BETTER
    if not (is_primary or is_built_in(metric.name)):
        return pb.VERDICT_LOWER if effect.difference < 0 else pb.VERDICT_HIGHER
    if is_primary and declaration.lower_is_better is not None:
        lower_is_better = declaration.lower_is_better
    return pb.VERDICT_BETTER if (effect.difference < 0) == lower_is_better else pb.VERDICT_WORSE


def _is_contradicted(compared: MetricComparison) -> bool:
    """A cap must not turn a sure loss among the busiest viewers into a win, nor the other way round."""
    measured, adjusted = compared.measured, compared.adjusted
    return bool(measured.high[-1] < 0 < adjusted.low[-1] or adjusted.high[-1] < 0 < measured.low[-1])


def _finding(metric: pb.MetricResult) -> str:
    effect = metric.effect
    measured = f"Its {metric.name} is {metric.value:.4g} against {effect.control_value:.4g}"
    if isclose(effect.difference, metric.value - effect.control_value, abs_tol=1e-12):
        return f"{measured}: {in_figures(effect)}."
    return f"{measured}. Adjusted for outliers and earlier activity, the effect is {in_figures(effect)}."

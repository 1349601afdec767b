"""An experiment's report: every metric of every variant against the control, now and over time."""

import asyncio

import numpy as np

from feed_server.experiments.advice import advise
from feed_server.experiments.describing import described, timestamp
from feed_server.experiments.earlier import read_earlier
from feed_server.experiments.effects import MetricComparison
from feed_server.experiments.estimates import Estimate, Estimator
from feed_server.experiments.generated import is_only_generated
from feed_server.experiments.observations import read_sample
from feed_server.experiments.outcomes import Outcomes, forced_numbers
from feed_server.experiments.reported import load_values
from feed_server.experiments.segments import unpacked_segments
from feed_server.experiments.sources import Sources
from feed_server.experiments.state import Experiment, Mark
from feed_server.experiments.statistics import ALPHA, SPLIT_ALPHA, split_p_value
from feed_server.experiments.verdicts import Grounds, judge, primary_verdict, warnings_of
from homefeed.v1 import experiment_pb2 as pb
from ranker.registry.ledger import Ledger

MOST_ROWS = 5_000_000
HISTORY_POINTS = 20

_MOST_MODEL_CHANGES = 200


async def read_report(
    sources: Sources, ledger: Ledger, experiment: Experiment, points: int, most_rows: int = MOST_ROWS
) -> pb.GetExperimentReportResponse:
    seen = await read_sample(sources, experiment, most_rows)
    forced, reported = await forced_numbers(sources, experiment), await load_values(sources.blobs, experiment)
    outcomes, sample = await asyncio.to_thread(Outcomes, experiment, seen, forced, reported), 0.5**seen.halvings
    until = experiment.ended or sources.clock()
    estimator = Estimator(experiment, outcomes, await read_earlier(sources, experiment, seen))
    report = await asyncio.to_thread(_analyse, estimator, sample, until, points)
    promotions = [
        Mark(change.time, "promotion", f"the model {change.version} went live")
        for change in await ledger.history(_MOST_MODEL_CHANGES)
        if change.action in ("promote", "rollback") and experiment.started <= change.time <= until
    ]
    report.experiment.CopyFrom(described(experiment, promotions))
    report.simulated = bool(len(outcomes.viewer)) and await is_only_generated(sources.store.accounts)
    return report


def _analyse(estimator: Estimator, sample: float, until: int, points: int) -> pb.GetExperimentReportResponse:
    experiment, outcomes = estimator.experiment, estimator.outcomes
    times = sorted({until - (until - experiment.started) * back // points for back in range(points)})
    series, sessions = _over_time(estimator, times), np.stack([outcomes.sessions(time) for time in times], 1)
    control, alpha = experiment.control, ALPHA / (len(experiment.variants) - 1)
    split = _split_check(experiment, outcomes)
    grounds = Grounds(experiment, until, split.passed, len(np.unique(outcomes.viewer)) / sample, alpha)
    report = pb.GetExperimentReportResponse(
        split_check=split, confidence=1 - ALPHA, sample=sample, time=timestamp(until)
    )
    for variant, name in enumerate(experiment.variants):
        latencies = outcomes.pages["latency_us"][outcomes.pages["variant"] == variant]
        result = report.variants.add(name=name, viewers=outcomes.viewers(variant), sessions=int(sessions[variant, -1]))
        result.latency_p99_ms = np.quantile(latencies, 0.99) / 1000 if len(latencies) else 0
        result.empty_page_viewers = outcomes.empty_page_viewers(variant)
        result.warnings.extend(warnings_of(result, experiment))
        both = sessions[variant] + sessions[control]
        compared = [MetricComparison(metric, its, variant, control, both, alpha) for metric, its in series.items()]
        result.metrics.extend(each.result(times) for each in compared)
        if variant != control:
            judge(result, grounds, compared[0], both[-1])
    _break_down(report, estimator, grounds)
    advise(report, grounds)
    return report


def _over_time(estimator: Estimator, times: list[int]) -> dict[str, list[Estimate]]:
    series: dict[str, list[Estimate]] = {}
    for time in times:
        for name, (top, bottom) in estimator.metrics(time).items():
            series.setdefault(name, []).append(estimator.estimate(name, top, bottom, time))
    return series


def _break_down(report: pb.GetExperimentReportResponse, estimator: Estimator, grounds: Grounds) -> None:
    """Adds each variant's segments. The file fixes their number, so they can share the error rate from the start."""
    experiment, outcomes, until = estimator.experiment, estimator.outcomes, grounds.until
    control, name = experiment.control, experiment.declaration.primary_metric
    if not (keys := list(unpacked_segments(experiment.declaration.breakdowns, outcomes.segments))):
        return
    alpha, (top, bottom) = grounds.alpha / sum(len(values) for _, values, _ in keys), estimator.primary(until)
    for key, values, places in keys:
        for place, value in enumerate(values):
            segment = places == place
            estimate = estimator.estimate(name, top, bottom, until, segment)
            sessions = outcomes.sessions(until, segment)
            for variant, result in enumerate(report.variants):
                if variant != control:
                    both = sessions[[variant]] + sessions[control]
                    compared = MetricComparison(name, [estimate], variant, control, both, alpha)
                    metric = compared.result([until])
                    metric.verdict = primary_verdict(metric, grounds, compared)
                    metric.ClearField("history")
                    viewers, others = (outcomes.viewers_in(each, segment) for each in (variant, control))
                    result.segments.add(key=key, value=value, viewers=viewers, control_viewers=others, metric=metric)


def _split_check(experiment: Experiment, outcomes: Outcomes) -> pb.SplitCheck:
    names, strata, periods = experiment.variants, [], []
    for period in experiment.strata:
        counts = np.bincount(outcomes.variant[outcomes.stratum == period.stratum], minlength=len(names)).tolist()
        shares = [slots / (sum(period.slots) or 1) for slots in period.slots]
        strata.append((counts, shares))
        periods.append(
            pb.SplitPeriod(
                start_time=timestamp(period.start),
                viewers=dict(zip(names, counts, strict=True)),
                expected_shares=dict(zip(names, shares, strict=True)),
            )
        )
    p_value = split_p_value(strata)
    return pb.SplitCheck(passed=p_value >= SPLIT_ALPHA, p_value=p_value, periods=periods)

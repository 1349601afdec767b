"""An experiment's report: every metric of every variant against the control, now and over time."""

import asyncio
from math import isfinite

import numpy as np

from feed_server.experiments.describing import described, timestamp
from feed_server.experiments.generated import is_only_generated
from feed_server.experiments.observations import read_sample
from feed_server.experiments.outcomes import Outcomes, forced_numbers
from feed_server.experiments.reported import load_values
from feed_server.experiments.sources import Sources
from feed_server.experiments.state import Experiment, Mark
from feed_server.experiments.statistics import (
    ALPHA,
    SPLIT_ALPHA,
    Comparison,
    Moments,
    compare,
    plain_value,
    split_p_value,
)
from feed_server.experiments.verdicts import Grounds, judge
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
    report = await asyncio.to_thread(_analyse, experiment, outcomes, sample, until, points)
    promotions = [
        Mark(change.time, "promotion", f"the model {change.version} went live")
        for change in await ledger.history(_MOST_MODEL_CHANGES)
        if change.action in ("promote", "rollback") and experiment.started <= change.time <= until
    ]
    report.experiment.CopyFrom(described(experiment, promotions))
    report.simulated = bool(len(outcomes.viewer)) and await is_only_generated(sources.store.accounts)
    return report


def _analyse(
    experiment: Experiment, outcomes: Outcomes, sample: float, until: int, points: int
) -> pb.GetExperimentReportResponse:
    times = sorted({until - (until - experiment.started) * back // points for back in range(points)})
    arms, sessions = _over_time(experiment, outcomes, times), np.stack([outcomes.sessions(time) for time in times], 1)
    control, alpha = experiment.control, ALPHA / (len(experiment.variants) - 1)
    split = _split_check(experiment, outcomes)
    grounds = Grounds(experiment, until, split.passed, len(np.unique(outcomes.viewer)) / sample, alpha)
    results = []
    for variant, name in enumerate(experiment.variants):
        latencies = outcomes.pages["latency_us"][outcomes.pages["variant"] == variant]
        result = pb.VariantResult(name=name, viewers=outcomes.viewers(variant), sessions=int(sessions[variant, -1]))
        result.latency_p99_ms = np.quantile(latencies, 0.99) / 1000 if len(latencies) else 0
        both, errors = sessions[variant] + sessions[control], []
        for metric, arm in arms.items():
            # The control's own value is weighted over the strata as it would be against all the others together.
            against = np.delete(arm, control, 0).sum(0) if variant == control else arm[control]
            found = compare(arm[variant], against, both, alpha)
            value = found.value[-1] if isfinite(found.value[-1]) else plain_value(arm[variant, -1])
            history = [] if variant == control else _effects(found, times)
            effect = history[-1] if history else None
            result.metrics.add(name=metric, value=_known(float(value)), effect=effect, history=history)
            errors.append(float(found.standard_error[-1]))
        if variant != control:
            judge(result, grounds, errors[0], both[-1])
        results.append(result)
    return pb.GetExperimentReportResponse(variants=results, split_check=split, confidence=1 - ALPHA, sample=sample)


def _over_time(experiment: Experiment, outcomes: Outcomes, times: list[int]) -> dict[str, Moments]:
    """Each metric's moments by variant and time, the primary metric first."""
    primary, nothing = experiment.declaration.primary_metric, np.zeros(len(outcomes.viewer))
    series: dict[str, list[Moments]] = {}
    for time in times:
        for name, (top, bottom) in ({primary: (nothing, nothing)} | outcomes.metrics(time)).items():
            series.setdefault(name, []).append(outcomes.moments(top, bottom, time))
    return {name: np.stack(its, axis=1) for name, its in series.items()}


def _effects(found: Comparison, times: list[int]) -> list[pb.Effect]:
    columns = (found.value, found.control, found.low, found.high, found.lift_low, found.lift_high)
    return [
        pb.Effect(
            time=timestamp(time),
            control_value=control,
            difference=value - control,
            low=_known(low),
            high=_known(high),
            lift=value / control - 1 if control > 0 else None,
            lift_low=_known(lift_low),
            lift_high=_known(lift_high),
        )
        for time, (value, control, low, high, lift_low, lift_high) in zip(
            times, np.stack(columns, 1).tolist(), strict=True
        )
        if isfinite(value) and isfinite(control)
    ]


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


def _known(value: float) -> float | None:
    return value if isfinite(value) else None

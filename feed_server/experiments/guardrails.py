"""Stops variants that do harm, and keeps the experiments' logs tidy."""

import asyncio
import time

import numpy as np
import structlog

from feed_server.experiments import changes
from feed_server.experiments.exposures import exposure_log
from feed_server.experiments.metric_names import FALLBACK_RATE, HIDE_RATE
from feed_server.experiments.observations import Observations, Sources
from feed_server.experiments.outcomes import Outcomes, forced_numbers
from feed_server.experiments.reported import reported_log
from feed_server.experiments.state import Experiment, ExperimentRecords
from feed_server.experiments.statistics import ALPHA, compare
from feed_storage.records.activity import HIDE
from feed_storage.records.clock import SECOND

CHECK_SECONDS = 2
TIDY_SECONDS = 300
MOST_ROWS = 300_000

# Guardrail checks sleep this many times as long as they run, to limit their share of the CPU.
_REST = 9
# Rankers load a pinned version when it is first asked for, and the fallbacks meanwhile say nothing about it.
_LOADING = 2 * SECOND

log = structlog.get_logger()


class Guardrails:
    def __init__(self, sources: Sources) -> None:
        self._sources, self._records = sources, ExperimentRecords(sources.store.documents)
        self._seen: dict[int, Observations] = {}
        # The history position at the previous check. The exposures that led to actions up to there are logged by now.
        self._position = 0
        self._rested = 0.0

    async def check(self) -> None:
        running = (await self._records.state()).running
        self._seen = {
            each.number: self._seen.get(each.number) or Observations(self._sources, each, MOST_ROWS, only={HIDE})
            for each in running
        }
        if running:
            position, self._position = self._position, await self._sources.store.history.position()
            self._rested = time.monotonic()
            for experiment in running:
                await self._check(experiment, position)

    async def tidy(self) -> None:
        now = self._sources.clock()
        for experiment in (await self._records.state()).experiments.values():
            for table in (exposure_log, reported_log):
                await table(self._sources.blobs, experiment.number).tidy(now, keep=now)

    async def _check(self, experiment: Experiment, position: int) -> None:
        seen, forced = self._seen[experiment.number], await forced_numbers(self._sources, experiment)
        await seen.update(position, self._rest)
        now = self._sources.clock()
        for variant, reason in (await asyncio.to_thread(breaches, experiment, seen, forced, now)).items():
            await self._stop(experiment.name, variant, reason)
        await self._rest()

    async def _stop(self, name: str, variant: str, reason: str) -> None:
        await self._records.change(
            lambda old: changes.stopped(old, name, variant, reason, "guardrail", self._sources.clock())
        )
        log.warning("a guardrail stopped a variant", experiment=name, variant=variant, reason=reason)

    async def _rest(self) -> None:
        await asyncio.sleep(_REST * (time.monotonic() - self._rested))
        self._rested = time.monotonic()


def breaches(experiment: Experiment, seen: Observations, forced: list[int], now: int) -> dict[str, str]:
    """The reason to stop each variant that should be."""
    seen.pages["fell_back"][seen.pages["time"] < experiment.started + _LOADING] = 0
    outcomes, control, reasons = Outcomes(experiment, seen, forced), experiment.control, {}
    metrics, sessions = outcomes.metrics(now), outcomes.sessions(now)
    # Only one side of each interval can stop a variant, which halves the error rate and so offsets testing two rates.
    # Each halving of the sample starts a new confidence sequence, and their shares of alpha add up to 1.
    alpha = ALPHA / (len(experiment.variants) - 1) / ((seen.halvings + 1) * (seen.halvings + 2))
    for name in (HIDE_RATE, FALLBACK_RATE):
        arms, margin = outcomes.moments(*metrics[name], now), getattr(experiment.declaration.guardrails, name)
        found = compare(arms, arms[control], sessions + sessions[control], alpha)
        for variant in np.flatnonzero(found.low > margin):
            reasons[experiment.variants[variant]] = (
                f"its {name.replace('_', ' ')} was {found.value[variant]:.2%} against the control's "
                f"{found.control[variant]:.2%}: at least {100 * found.low[variant]:.2f} points more, "
                f"where the guardrail's margin is {100 * margin:g}"
            )
    return {variant: reason for variant, reason in reasons.items() if variant not in experiment.stopped}

"""Says how many viewers and days an experiment will take, by rehearsing its analysis on the recent history."""

import asyncio
from dataclasses import dataclass
from dataclasses import replace as changed
from math import ceil, isfinite, nan
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from feed_server.experiments import metric_names as named
from feed_server.experiments.declaration import DEFAULT_FEED
from feed_server.experiments.describing import described
from feed_server.experiments.earlier import EarlierActivity, read_earlier
from feed_server.experiments.estimates import Estimator
from feed_server.experiments.exposures import PAGE
from feed_server.experiments.observations import Observations, read_events, with_events
from feed_server.experiments.outcomes import Outcomes
from feed_server.experiments.slots import SLOTS
from feed_server.experiments.sources import Sources
from feed_server.experiments.state import Experiment, Period
from feed_server.experiments.statistics import ALPHA, FEWEST_VIEWERS, Floats, boundary, compare
from feed_server.experiments.verdicts import MOST_VIEWERS, roughly
from feed_storage.errors import Invalid
from feed_storage.records.activity import POST
from feed_storage.records.clock import DAY, HOUR
from homefeed.v1 import experiment_pb2 as pb

POWER = 0.8
USUAL_LIFT = 0.05

_REHEARSED_DAYS, _MOST_DAYS = 14, 365
_MOST_ROWS = 2_000_000


@dataclass(frozen=True)
class Design:
    """What decides an experiment's power, apart from its viewers."""

    # Of the experiment's viewers: the control's share, and the smallest variant's.
    shares: tuple[float, float]
    alpha: float

    def detectable_lift(self, viewers: Floats, sessions: Floats, variation: Floats) -> Floats:
        """The smallest lift that one look finds with the chance `POWER`. Earlier looks only add to that chance."""
        errors = boundary(sessions * sum(self.shares), self.alpha) + NormalDist().inv_cdf(POWER)
        lift = errors * variation * np.sqrt(sum(1 / share for share in self.shares) / np.maximum(viewers, 1))
        return np.where(viewers * min(self.shares) >= FEWEST_VIEWERS, lift, np.nan)


class _Traffic(NamedTuple):
    """What the experiment would have had after some time. Each field may be an array over times."""

    viewers: Floats
    sessions: Floats
    # The adjusted metric's standard deviation over viewers, as a share of the part of its mean that a lift can move.
    variation: Floats


async def plan(
    sources: Sources, experiment: Experiment, lift: float = 0, reach: float = 0, variation: float = 0
) -> pb.PlanExperimentResponse:
    """The arguments are those of `PlanExperimentRequest`, where 0 stands for the default."""
    for field, value, most in (("lift", abs(lift), 10), ("reach", reach, 1), ("variation", variation, 1e6)):
        if not 0 <= value <= most:
            raise Invalid(f"{field}: must be a number from 0 to {most:,.0f}, where 0.05 means 5%")
    slots = list(experiment.periods[-1].slots)
    total, control = sum(slots), slots.pop(experiment.control)
    if not (control and any(slots)):
        raise Invalid("variants: a plan needs a percent above 0 for the control and for another variant")
    design = Design((control / total, min(filter(None, slots)) / total), ALPHA / len(slots))

    rehearsal = await _rehearsal(sources, experiment)
    events = read_events(sources, rehearsal, rehearsal.started, rehearsal.ended, (seen := Observations()).actions)
    seen = await asyncio.to_thread(_with_visits, await with_events(seen, events, _MOST_ROWS))
    earlier, scale = await read_earlier(sources, rehearsal, seen), 2**seen.halvings * (reach or 1) * total / SLOTS
    traffic = await asyncio.to_thread(_rehearse, rehearsal, seen, earlier, scale, variation)

    found = pb.PlanExperimentResponse(experiment=described(experiment), lift=abs(lift) or USUAL_LIFT, power=POWER)
    found.rehearsed_days, found.rehearsed_viewers = (rehearsal.ended - rehearsal.started) / DAY, round(traffic[0][-1])
    _fill_in(found, design, traffic, experiment.declaration.min_days)
    found.explanation = _explanation(found)
    if found.rehearsed_viewers and not reach and (experiment.feed != DEFAULT_FEED or experiment.declaration.eligible):
        found.explanation += (
            f" This assumes that every active account reads {experiment.feed} and is eligible."
            " If fewer do, give their share as the reach."
        )
    return found


async def _rehearsal(sources: Sources, experiment: Experiment) -> Experiment:
    """The experiment as if it had just ended, with as much history before it as in it, if the history is short."""
    now, cuped_days = sources.clock() + 1, experiment.declaration.cuped_days
    batches = sources.history.scan(max(now - ceil(_REHEARSED_DAYS + cuped_days) * DAY, 0), now, columns=("time",))
    first = min([batch["time"][0].as_py() async for batch in batches], default=now)
    days = round((now - first) / DAY)
    length = min(_REHEARSED_DAYS, ceil(max(days / 2, days - cuped_days))) * DAY if now - first > DAY else now - first
    return replace(experiment, periods=(Period(now - length, experiment.periods[-1].slots, 0),), ended=now)


def _with_visits(seen: Observations) -> Observations:
    """The history has no pages, so each hour in which an account did anything but post counts as a session."""
    events = seen.events[seen.events["action"] != seen.actions.get(POST, -1)]
    hours = events["time"] // HOUR
    hours -= hours.min(initial=hours.max(initial=0))
    # Events are in order of time, so each of these is the first of its hour.
    first = np.unique(events["viewer"] * (hours.max(initial=0) + 1) + hours, return_index=True)[1]
    pages = np.zeros(len(first), PAGE)
    pages["viewer"], pages["time"], pages["begins_session"] = events["viewer"][first], events["time"][first], 1
    return changed(seen, pages=pages)


def _rehearse(
    rehearsal: Experiment, seen: Observations, earlier: EarlierActivity, scale: float, variation: float
) -> _Traffic:
    """At the end of each day, or once if there is no whole day. All viewers are in the first variant."""
    outcomes, metric, rows = Outcomes(rehearsal, seen, ()), rehearsal.declaration.primary_metric, []
    estimator = Estimator(rehearsal, outcomes, earlier)
    for until in range(rehearsal.started + DAY, rehearsal.ended + 1, DAY) or [rehearsal.ended]:
        viewers, measured = int((outcomes.entered <= until).sum()), nan
        if not (variation or metric in named.UNADJUSTED):
            estimate = estimator.estimate(metric, *estimator.primary(until), until)
            found = compare(estimate.adjusted[0], estimate.adjusted[0], np.ones(()), ALPHA)
            if (movable := found.value * estimate.uncapped_share) > 0:
                measured = float(found.standard_error * np.sqrt(viewers / 2) / movable)
        rows.append((viewers * scale, outcomes.sessions(until)[0] * scale, variation or measured))
    return _Traffic(*np.array(rows).T)


def _fill_in(found: pb.PlanExperimentResponse, design: Design, traffic: _Traffic, min_days: float) -> None:
    viewers, sessions, variation = (column[-1] for column in traffic)
    if isfinite(detectable := design.detectable_lift(viewers, sessions, variation)):
        found.detectable_lift = float(detectable)
    if found.rehearsed_days >= 1 and viewers:
        ahead = _extrapolated(traffic)
        enough = (design.detectable_lift(*ahead) <= found.lift) & (np.arange(1, _MOST_DAYS + 1) >= min_days)
        if enough.any():
            found.days, found.viewers = int(enough.argmax()) + 1, roughly(ahead.viewers[enough.argmax()])
            return
    sizes = np.geomspace(FEWEST_VIEWERS, MOST_VIEWERS, 2000)
    enough = design.detectable_lift(sizes, sizes * (sessions / viewers if viewers else 1), variation) <= found.lift
    if enough.any():
        found.viewers = roughly(sizes[enough.argmax()])


def _extrapolated(traffic: _Traffic) -> _Traffic:
    """For each day of a year. Viewers and precision go on growing by the powers of time that the second half shows."""
    days = len(traffic.viewers)
    later = np.arange(days + 1, _MOST_DAYS + 1) / days

    def grown(series: Floats) -> Floats:
        half = days // 2
        # Where nothing shows the power, the square root lies between a crowd that returns and one that never does.
        known = half and series[half - 1] > 0 and series[-1] > 0
        power = np.clip(np.log(series[-1] / series[half - 1]) / np.log(days / half), 0, 1) if known else 0.5
        return np.concatenate([series, series[-1] * later**power])

    viewers, precision = grown(traffic.viewers), grown(traffic.viewers / traffic.variation**2)
    sessions = np.concatenate([traffic.sessions, traffic.sessions[-1] * later])
    return _Traffic(viewers, sessions, np.sqrt(viewers / np.where(precision > 0, precision, np.nan)))


def _explanation(found: pb.PlanExperimentResponse) -> str:
    metric, rehearsed = found.experiment.primary_metric, _days(found.rehearsed_days)
    if not found.HasField("viewers"):
        if found.HasField("detectable_lift"):
            return f"No number of viewers would find a lift of {100 * found.lift:g}% in {metric}."
        return (
            f"The recent history does not show how much {metric} varies, so there is no plan. "
            "Give its variation: its standard deviation over viewers, divided by its mean."
        )
    takes = f"Finding a lift of {100 * found.lift:g}% in {metric}, with a chance of {found.power:.0%}, takes"
    if found.HasField("days"):
        guess = ""
        if found.days > found.rehearsed_days:
            guess = f" That is extrapolated from the last {rehearsed}, with {found.rehearsed_viewers:,} viewers."
            if found.viewers > roughly(found.rehearsed_viewers):
                guess += " It will take longer if new viewers don't keep coming as they did."
        return f"{takes} about {_days(found.days)} and {found.viewers:,} viewers.{guess}"
    if found.rehearsed_days < 1:
        return f"{takes} about {found.viewers:,} viewers. There is under a day of history, too little to say how long."
    smallest = f", and found a lift of {found.detectable_lift:.0%}" if found.HasField("detectable_lift") else ""
    return (
        f"{takes} about {found.viewers:,} viewers within {rehearsed}, or over a year at the present traffic. "
        f"In the last {rehearsed} it would have had {found.rehearsed_viewers:,}{smallest}."
    )


def _days(count: float) -> str:
    return f"{count:.0f} day{'s' * (count != 1)}"

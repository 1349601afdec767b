"""Numbers that the caller reports for each viewer, such as revenue."""

import asyncio
import math
import re
from collections.abc import Mapping

import pyarrow as pa

from feed_server.experiments.sources import Sources
from feed_server.experiments.state import Experiment
from feed_server.limits import check_id
from feed_storage.blobs import Blobs
from feed_storage.blobs.event_log import EventLog
from feed_storage.errors import Invalid

MOST_VALUES = 10_000

_LARGEST = 1e15
_METRIC = re.compile(r"[a-z][a-z0-9_]{0,63}")


def reported_log(blobs: Blobs, experiment: int) -> EventLog:
    return EventLog(blobs, f"reported-{experiment}")


async def store_values(sources: Sources, experiment: Experiment, metric: str, values: Mapping[str, float]) -> None:
    check_metric(metric)
    for viewer, value in values.items():
        check_value(f"values[{check_id('values', viewer)!r}]", value)
    if values:
        numbers, now = await sources.store.accounts.intern(values), sources.clock()
        rows = {
            "viewer": [numbers[viewer] for viewer in values],
            "value": pa.array(values.values(), pa.float64()),
            "metric": [metric] * len(values),
            "time": [now] * len(values),
        }
        await reported_log(sources.blobs, experiment.number).append(pa.table(rows), now)


async def store_known_values(
    sources: Sources, experiment: Experiment, metric: str, values: Mapping[str, float]
) -> dict[str, float]:
    """Returns those that were stored. A file may hold a row of totals, or customers who never came here."""
    viewers, stored = list(values), dict[str, float]()
    for start in range(0, len(viewers), MOST_VALUES):
        known = await sources.store.accounts.numbers(viewers[start : start + MOST_VALUES])
        await store_values(sources, experiment, metric, batch := {viewer: values[viewer] for viewer in known})
        stored |= batch
    return stored


async def load_values(blobs: Blobs, experiment: Experiment) -> pa.Table | None:
    """Oldest first."""
    tables = [table async for table in reported_log(blobs, experiment.number).read()]
    return await asyncio.to_thread(lambda: pa.concat_tables(tables).sort_by("time")) if tables else None


def check_metric(metric: str) -> str:
    if not _METRIC.fullmatch(metric):
        raise Invalid("metric: must be a lower-case letter, then up to 63 such letters, digits or underscores")
    return metric


def check_value(field: str, value: float) -> float:
    if not math.isfinite(value) or abs(value) > _LARGEST:
        raise Invalid(f"{field}: must be a number between -{_LARGEST:g} and {_LARGEST:g}")
    return value

"""Numbers that the caller reports for each viewer, such as revenue."""

import asyncio
import math
import re
from collections.abc import Mapping
from pathlib import Path

import pyarrow as pa

from feed_server.experiments.observations import Sources
from feed_server.experiments.state import Experiment
from feed_server.limits import check_id
from feed_storage.blobs import Blobs
from feed_storage.blobs.event_log import EventLog
from feed_storage.errors import Invalid
from feed_tools.importing.cells import Cells
from feed_tools.importing.columns import Schema
from feed_tools.importing.files import check_mapped, open_file
from feed_tools.importing.options import ReadingOptions

MOST_VALUES = 10_000

_LARGEST = 1e15
_METRIC = re.compile(r"[a-z][a-z0-9_]{0,63}")


def reported_log(blobs: Blobs, experiment: int) -> EventLog:
    return EventLog(blobs, f"reported-{experiment}")


async def store_values(sources: Sources, experiment: Experiment, metric: str, values: Mapping[str, float]) -> None:
    _check_metric(metric)
    for viewer, value in values.items():
        _check_value(f"values[{check_id('values', viewer)!r}]", value)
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


async def read_values(path: Path, metric: str, options: ReadingOptions) -> dict[str, float]:
    """From a file with the columns `viewer_id` and the metric's name. One bad row refuses it all."""
    values = dict[str, float]()
    async with open_file(path, Schema("values", ("viewer_id", _check_metric(metric))), options.for_file()) as file:
        cells = Cells(file)
        for line, row in file.rows():
            try:
                cells.move_to(row)
                if (viewer := cells.id("viewer_id")) in values:
                    raise Invalid(f"viewer_id: {viewer!r} comes twice; give each viewer's total once")
                values[viewer] = _check_value(metric, cells.number(metric, may_be_fraction=True))
            except Invalid as error:
                raise Invalid(f"{file.table.unit} {line}: {error}") from None
    check_mapped(options, file.used_options)
    return values


def _check_metric(metric: str) -> str:
    if not _METRIC.fullmatch(metric):
        raise Invalid("metric: must be a lower-case letter, then up to 63 such letters, digits or underscores")
    return metric


def _check_value(field: str, value: float) -> float:
    if not math.isfinite(value) or abs(value) > _LARGEST:
        raise Invalid(f"{field}: must be a number between -{_LARGEST:g} and {_LARGEST:g}")
    return value

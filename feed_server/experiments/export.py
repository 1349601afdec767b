"""Writes what a report rests on as Parquet, under the caller's IDs."""

import asyncio
from math import inf
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from feed_server.experiments import metric_names as named
from feed_server.experiments.observations import Sources
from feed_server.experiments.outcomes import Outcomes
from feed_server.experiments.report import read_outcomes
from feed_server.experiments.state import Experiment
from feed_storage.errors import Invalid
from feed_storage.records.ids import Ints

_NAMES_AT_ONCE = 10_000
_TIME = pa.timestamp("ms", "UTC")


async def export(sources: Sources, experiment: Experiment, folder: Path) -> dict[Path, int]:
    """Returns how many rows each file has."""
    outcomes, _ = await read_outcomes(sources, experiment, inf)
    numbers, names = np.unique(outcomes.viewer).tolist(), dict[int, str]()
    for start in range(0, len(numbers), _NAMES_AT_ONCE):
        names |= await sources.store.accounts.names(numbers[start : start + _NAMES_AT_ONCE])
    ids = pa.array([names.get(number) for number in numbers], pa.string())
    return await asyncio.to_thread(_write, experiment, outcomes, ids, experiment.ended or sources.clock(), folder)


def _write(experiment: Experiment, outcomes: Outcomes, ids: pa.Array, until: int, folder: Path) -> dict[Path, int]:
    def keys(viewer: Ints, variant: Ints, stratum: Ints) -> dict[str, object]:
        return {
            "viewer_id": ids.take(np.unique(outcomes.viewer).searchsorted(viewer)),
            "variant": pa.array(experiment.variants).take(variant),
            "period": stratum,
        }

    pages = outcomes.pages
    exposures = keys(pages["viewer"], pages["variant"], pages["stratum"]) | {
        "time": pa.array(pages["time"], _TIME),
        "begins_session": pages["begins_session"] > 0,
        "posts": pages["posts"],
        "fell_back": pages["fell_back"] > 0,
        "latency_ms": pages["latency_us"] / 1000,
    }
    viewers = keys(outcomes.viewer, outcomes.variant, outcomes.stratum)
    viewers["first_exposure_time"] = pa.array(outcomes.entered, _TIME)
    # The other metrics are ratios of these columns and those of the exposures.
    for name, (top, bottom) in outcomes.metrics(until).items():
        if name.endswith(named.PER_VIEWER) or name.startswith(named.REPORTED) or name in named.RETURNS:
            viewers[name] = pa.array(top, mask=bottom == 0)
    tables = {folder / "exposures.parquet": pa.table(exposures), folder / "viewers.parquet": pa.table(viewers)}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path, table in tables.items():
            pq.write_table(table, path)
    except OSError as error:
        raise Invalid(f"{folder}: can't be written: {error.strerror or error}") from error
    return {path: len(table) for path, table in tables.items()}

"""What a benchmark found, as Markdown and as JSON."""

import json
import os
import platform
import re
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from benchmarks.parts import psutil
from feed_storage.redis.private import redis_program


class Mismatch(Exception):
    """What was measured is not what the benchmark says that it measures."""


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise Mismatch(otherwise)


@dataclass(frozen=True)
class Line:
    what: str
    against: str
    ours: float
    theirs: float
    unit: str
    ratio: float
    measured: str
    target: str
    # None where there is no target.
    reached: bool | None


def cheaper(what: str, against: str, ours: float, theirs: float, unit: str, times: float) -> Line:
    """Of two costs, ours should be this many times smaller."""
    ratio = theirs / ours
    return Line(what, against, ours, theirs, unit, ratio, f"{ratio:.2f}× cheaper", f"{times:g}×", ratio >= times)


def within(what: str, against: str, ours: float, theirs: float, unit: str, times: float) -> Line:
    """Of two costs, ours should be at most this many times the other."""
    ratio = ours / theirs
    return Line(
        what, against, ours, theirs, unit, ratio, f"{ratio:.2f}× as much", f"at most {times:g}×", ratio <= times
    )


def beside(line: Line) -> Line:
    """For a figure that only shows another case."""
    return replace(line, target="", reached=None)


@dataclass(frozen=True)
class Result:
    lines: Sequence[Line] = ()
    # Markdown, shown below the table.
    text: str = ""
    figures: Mapping[str, Any] = field(default_factory=dict)
    # Why the figures can't be trusted, if they can't.
    failure: str = ""


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def cell(value: object) -> str:
        return f"{value:,}" if isinstance(value, int) else number(value) if isinstance(value, float) else str(value)

    return "\n".join(f"| {' | '.join(map(cell, row))} |" for row in [headings, ["---"] * len(headings), *rows])


def markdown(results: Mapping[str, Result]) -> str:
    rows = [
        (
            *(line.what, line.against, f"{number(line.ours)} {line.unit}", f"{number(line.theirs)} {line.unit}"),
            *(
                line.measured,
                line.target,
                "FAILED" if result.failure else {True: "yes", False: "no", None: ""}[line.reached],
            ),
        )
        for result in results.values()
        for line in result.lines
    ]
    parts = [table(("What", "Against", "Ours", "Baseline", "Measured", "Target", "Reached"), rows)] if rows else []
    for name, result in results.items():
        parts += [f"**{name}**: {result.text}"] * bool(result.text)
        parts += [f"**{name} FAILED**: {result.failure}"] * bool(result.failure)
    return "\n\n".join(parts)


def conditions(scale: str, patient: bool) -> str:
    described = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", described.read_text() if described.exists() else "")
    redis = subprocess.run([redis_program(), "--version"], capture_output=True, text=True, check=True).stdout
    libraries = ", ".join(f"{name} {version(name)}" for name in ("feast", "lightgbm", "grpcio"))
    return (
        f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, load average {os.getloadavg()[0]:.1f} at the start. "
        f"{platform.system()}, Python {platform.python_version()}, {redis.split(' sha')[0].replace('server v=', '')}, "
        f"{libraries}. Generated data at the {scale} scale, logging on, "
        f"{'deadlines of 10 s' if patient else 'default settings'}, no feeds rebuilt ahead. "
        "Caches are warmed first, unless it says cold."
    )


def save(folder: Path, name: str, result: Result, measured_on: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.json").write_text(json.dumps({"conditions": measured_on} | asdict(result), indent=2))


def saved_figures(folder: Path, name: str) -> dict[str, Any]:
    path = folder / f"{name}.json"
    require(path.exists(), f"run {name} first, with the same --keep folder")
    saved = json.loads(path.read_text())
    require(not saved["failure"], f"the saved run of {name} failed; run it again")
    return dict(saved["figures"])

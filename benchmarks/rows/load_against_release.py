"""The highest rate that the load of `load.py` meets on SQLite, against the last release.

The same load goes to each in turn, with the same six models live, at rates that rise by a fifth. The models read no
co-engagement, which the release lacks.
"""

import os
import subprocess
import sys

import numpy as np

from benchmarks import models, released
from benchmarks.lab import Lab
from benchmarks.parts import PATIENT, Server
from benchmarks.results import Line, Result, table
from benchmarks.rows.load import rising
from feature_store.arithmetic import FEATURE_NAMES
from feature_store.arithmetic.views import VIEWER_POSTS
from feed_tools.simulation.load_steps import HEADINGS, highest_rate
from ranker.version import Version

_FIRST, _GROWTH, _WARMING_SECONDS, _TARGET = 100, 1.2, 5, 2


def measure(lab: Lab) -> Result:
    arguments, first = ("--workers", str(os.cpu_count() or 1)), lab.scale.pick(_FIRST, 10)
    version = lab.once("models-for-release", lambda _: _without_co_engagement(lab))
    server = lab.server(lab.folder() / "data", *arguments, version=version)
    steps = {
        "Ours": rising(lab, server, first, _WARMING_SECONDS, _GROWTH),
        released.COMMIT: rising(lab, _released_server(lab, version, *arguments), first, _WARMING_SECONDS, _GROWTH),
    }
    ours, theirs = (highest_rate(each) or 0 for each in steps.values())
    text = "\n\n".join(f"{name}:\n\n{table(HEADINGS, [step.cells() for step in each])}" for name, each in steps.items())
    if not (ours and theirs):
        return Result(text=text, failure=f"a side met none of the rates, from {first} a second")
    ratio = ours / theirs
    what, measured = "The load that SQLite meets", f"{ratio:.2f}× as many"
    return Result(
        [Line(what, released.COMMIT, ours, theirs, "calls a second", ratio, measured, f"{_TARGET}×", ratio >= _TARGET)],
        text,
    )


def _without_co_engagement(lab: Lab) -> Version:
    """The models read the features that vary most, so they leave out one that is constant."""
    values = np.concatenate(lab.sample.values)
    values[:, [name.startswith(VIEWER_POSTS.name) for name in FEATURE_NAMES]] = 0
    return models.fit(values, lab.scale.trees, 31)


def _released_server(lab: Lab, version: Version, *arguments: str) -> Server:
    folder = lab.folder()
    server, variables = Server(folder / "data", *arguments), released.environment(lab)
    server.program = (
        "env",
        *(f"{name}={value}" for name, value in variables.items()),
        sys.executable,
        "-m",
        "feed_server",
    )
    for head, model in version.models.items():
        (folder / head).write_text(model)
    heads = [f"--head={head}={folder / head}" for head in version.models]
    for command in (["add", version.name, *heads], ["promote", version.name]):
        subprocess.run([*server.program, "model", *command], env=server.env, stdout=subprocess.DEVNULL, check=True)
    if not lab.patient:
        server.settings = {name: value for name, value in server.settings.items() if name not in PATIENT}
    return server

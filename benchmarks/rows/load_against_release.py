"""The highest rate that the load of `load.py` meets on SQLite, against the last release.

The same load goes to each in turn, with the same six models live, at rates that rise by a fifth.
"""

import os
import subprocess
import sys

from benchmarks import released
from benchmarks.lab import Lab
from benchmarks.parts import PATIENT, Server
from benchmarks.results import Line, Result, table
from benchmarks.rows.load import rising
from feed_tools.simulation.load_steps import HEADINGS, highest_rate

_FIRST, _GROWTH, _WARMING_SECONDS, _TARGET = 100, 1.2, 5, 2


def measure(lab: Lab) -> Result:
    arguments, first = ("--workers", str(os.cpu_count() or 1)), lab.scale.pick(_FIRST, 10)
    steps = {
        "Ours": rising(lab, lab.server(lab.folder() / "data", *arguments), first, _WARMING_SECONDS, _GROWTH),
        released.COMMIT: rising(lab, _released_server(lab, *arguments), first, _WARMING_SECONDS, _GROWTH),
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


def _released_server(lab: Lab, *arguments: str) -> Server:
    folder, version = lab.folder(), lab.version()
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

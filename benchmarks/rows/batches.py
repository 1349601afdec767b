"""Importing, rebuilding features and training at ten times the rows, against themselves.

Each is the `homefeed` command, run once on the base network and once on the large one, and timed on the wall clock from
when its libraries are loaded. Training's time includes the fixed cost of the new version's trial. Import's memory is
the peak resident size of its process, and counts as flat within 1.25 times.
"""

from benchmarks.lab import Lab
from benchmarks.results import Result, within
from benchmarks.timed import timed

_COMMANDS = {
    "Rebuilding features": ("features", "rebuild"),
    "Training": ("train", "--name", "timed", "--min-examples", 5),
}


def measure(lab: Lab) -> Result:
    large, base = (lab.network(times, fresh=True) for times in (10, 1))
    timings = {"Import": [large.importing, base.importing]}
    copies = [lab.copy(times) for times in (10, 1)]
    timings |= {what: [timed(data_dir, *command) for data_dir in copies] for what, command in _COMMANDS.items()}
    lines = [
        within(f"{what} at 10× the rows", "Itself", more.seconds, fewer.seconds, "s", 12)
        for what, (more, fewer) in timings.items()
    ]
    more_mb, fewer_mb = (each.importing.peak_bytes / 1e6 for each in (large, base))
    lines.insert(1, within("Import's memory at 10× the rows", "Itself", more_mb, fewer_mb, "MB", 1.25))
    text = f"{large.rows:,} imported rows against {base.rows:,}."
    return Result(lines, text, {"rows": [large.rows, base.rows], "seconds_and_peak_bytes": timings})

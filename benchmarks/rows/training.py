"""Training on 20 million impressions, against training on 2 million.

Each is `homefeed train --source impressions` with default options, run once in a process of its own. Memory is the
peak resident size of that process, and time is on the wall clock from when its libraries are loaded. The viewers and
posts grow with the history. Half of the pages are in the training log, and the impressions of the others are known
only to the archive. About 5% of impressions get a click, and 0.5% a like.
"""

from benchmarks.lab import Lab
from benchmarks.long_history import write_history
from benchmarks.results import Result, within
from benchmarks.timed import Timing, timed

_MOST_MB = 2000


def measure(lab: Lab) -> Result:
    impressions = lab.scale.pick(2_000_000, 12_000)
    fewer, more = (_train(lab, impressions * times) for times in (1, 10))
    what, against = f"train on {10 * impressions:,} impressions", f"On {impressions:,}"
    lines = [
        within(f"Peak memory to {what}", against, more.peak_bytes / 1e6, fewer.peak_bytes / 1e6, "MB", 1.5),
        within(f"Peak memory to {what}", "2 GB", more.peak_bytes / 1e6, _MOST_MB, "MB", 1),
        within(f"Time to {what}", against, more.seconds, fewer.seconds, "s", 12),
    ]
    return Result(lines, figures={"seconds_and_peak_bytes": [fewer, more]})


def _train(lab: Lab, impressions: int) -> Timing:
    data_dir = lab.folder() / "data"
    lab.run(write_history(data_dir, impressions))
    return timed(data_dir, "train", "--name", "timed", "--source", "impressions")

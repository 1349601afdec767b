"""Scores with lleaves, in its own environment. For each line of seconds, it works that long and says how often."""

import json
import sys
import time
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np


def _main(folder: Path) -> None:
    weights = json.loads((folder / "weights.json").read_text())
    models = [import_module("lleaves").Model(model_file=str(folder / f"{head}.txt")) for head in weights]
    for head, model in zip(weights, models, strict=True):
        model.compile(cache=str(folder / f"{head}.o"))
    # Already in the type that lleaves wants, so that it is not charged for converting.
    batches = [np.ascontiguousarray(each, np.float64) for each in np.load(folder / "batches.npz").values()]
    factors = np.array(list(weights.values()))

    def score(values: Any) -> Any:
        return factors @ np.array([model.predict(values, n_jobs=1) for model in models])

    print(json.dumps(np.concatenate([score(each) for each in batches]).tolist()), flush=True)
    for seconds in sys.stdin:
        done, end = 0, time.monotonic() + float(seconds)
        while time.monotonic() < end:
            score(batches[done % len(batches)])
            done += 1
        print(done, flush=True)


if __name__ == "__main__":
    _main(Path(sys.argv[1]))

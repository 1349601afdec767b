"""The child's side of a trial: loads each head with LightGBM, checks our scorer against it, and times the whole."""

import statistics
import sys
import time
import timeit
from dataclasses import replace

import msgspec
import numpy as np
from numpy.typing import NDArray

from feed_storage.errors import Invalid
from ranker.registry.trial import CANDIDATES, Progress
from ranker.scoring.model_text import read_trees
from ranker.scoring.scorer import Scorer
from ranker.version import Calibration, Version


def main() -> None:
    # Imported before any head is tried, so that a broken installation is not blamed on a file.
    import lightgbm  # noqa: F401

    version = msgspec.json.decode(sys.stdin.buffer.read(), type=Version)
    for head in version.models:
        _report(Progress(trying=head))
        try:
            _check_head(version, head)
        except Invalid as error:
            return _report(Progress(trying=head, fault=str(error)))
    _report(Progress())
    scorer = Scorer(version)
    values = _sample(scorer)
    seconds = timeit.repeat(lambda: scorer.score(values), timer=time.thread_time, repeat=5, number=1)
    return _report(Progress(scoring_ms=statistics.median(seconds) * 1000))


def _check_head(version: Version, head: str) -> None:
    uncalibrated = msgspec.structs.replace(version.manifest.heads[head], calibration=Calibration())
    scorer = Scorer(replace(version, manifest=msgspec.structs.replace(version.manifest, heads={head: uncalibrated})))
    values = _sample(scorer)
    expected = np.asarray(scorer.booster(0).predict(values[:, scorer.columns[0]], num_threads=1))
    if not np.isfinite(expected).all():
        raise Invalid("it gives scores that are not finite numbers")
    if not np.allclose(scorer.score(values).heads[:, 0], expected, rtol=1e-9, atol=1e-12):
        raise Invalid("the file is damaged: LightGBM's scores don't match the trees in it")


def _sample(scorer: Scorer) -> NDArray[np.float32]:
    """Values from around the models' own thresholds, so that rows go down many paths; some are unknown."""
    random = np.random.default_rng(0)
    values = np.zeros((CANDIDATES, len(scorer.feature_names)), np.float32)
    for head, columns in zip(scorer.head_names, scorer.columns, strict=True):
        trees = read_trees(scorer.version.models[head], len(columns))
        usable = abs(trees.threshold) < 1e30
        for feature in np.unique(trees.feature[usable]):
            thresholds = trees.threshold[usable & (trees.feature == feature)]
            values[:, columns[feature]] = random.choice(thresholds, CANDIDATES) * random.normal(1, 0.1, CANDIDATES)
    values[random.random(values.shape) < 0.05] = np.nan
    return values


def _report(progress: Progress) -> None:
    # LightGBM writes to the same stream, and may have left a line unfinished.
    print(f"\n{msgspec.json.encode(progress).decode()}", flush=True)


if __name__ == "__main__":
    main()

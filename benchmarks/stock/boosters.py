"""Stock LightGBM: `Booster.predict` with one thread for each model, and the weighted sum."""

import numpy as np
from lightgbm import Booster
from numpy.typing import NDArray

from benchmarks.models import Matrix
from ranker.version import Version


class StockScorer:
    def __init__(self, version: Version) -> None:
        self.boosters = [Booster(model_str=version.models[head]) for head in version.weights]
        self._weights = np.array(list(version.weights.values()))

    def score(self, values: Matrix) -> NDArray[np.float64]:
        """The columns are the version's features."""
        values = np.ascontiguousarray(values)
        heads = np.array([booster.predict(values, num_threads=1) for booster in self.boosters])
        return np.asarray(self._weights @ heads)

"""The score that picks which candidates the model sees. It reads nothing about a post but its age."""

import numpy as np
from numpy.typing import NDArray

from feed_storage.records.clock import HOUR
from feed_storage.records.ids import Ints


def cheap_score(age: Ints, affinity: NDArray[np.float64]) -> NDArray[np.float64]:
    """`age` is in milliseconds; `affinity` is how often the viewer has engaged with each author."""
    score: NDArray[np.float64] = (1 + np.log1p(affinity)) / (np.maximum(age, 0) / HOUR + 2)
    return score

"""Position bias: how much of an action's probability is due to the post's position in the feed."""

from collections.abc import Sequence

import numpy as np

from feed_storage.records.ids import Ints
from ranker.scoring.model_text import Floats

# Band 0 is for an unknown position. The others begin at these.
BAND_STARTS = np.array([0, 1, 2, 3, 5, 8, 12, 20, 40, 100])
BANDS = len(BAND_STARTS) + 1


def band(positions: Ints) -> Ints:
    return BAND_STARTS.searchsorted(positions, side="right")


def position_offset(effects: Sequence[float], positions: Ints) -> Floats:
    """`effects` is what each band adds to the log odds; it is empty where position had no part."""
    return np.array(effects)[band(positions)] if effects else np.zeros(len(positions))

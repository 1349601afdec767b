"""A version made ready to score: compiled where it can be, and through LightGBM itself where not."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from feed_storage.errors import NotAllowed
from ranker.scoring import kernel
from ranker.scoring.model_text import Floats, read_header, read_trees
from ranker.scoring.slices import CompiledHead, lay_out
from ranker.version import Version, check_weights

if TYPE_CHECKING:
    from lightgbm import Booster

# The kernel's work grows with a tree's leaves and LightGBM's with its depth, so past some size LightGBM wins.
MOST_COMPILED_LEAVES = 512
# A step is one split for one row. Six models of 100 trees with 31 leaves take 2 million for a feed.
QUICK_STEPS = 4_000_000


class Scores(NamedTuple):
    total: Floats
    # A row for each post, and a column for each of `Scorer.head_names`.
    heads: Floats


class Scorer:
    """Scores matrices whose columns are `feature_names`: by default, the manifest's. Threads can share one."""

    def __init__(self, version: Version, feature_names: Sequence[str] | None = None) -> None:
        self.version = version
        self.feature_names = tuple(version.manifest.features if feature_names is None else feature_names)
        self.head_names = tuple(version.manifest.heads)
        self.headers = [read_header(version.models[head]) for head in self.head_names]
        column_of = {name: column for column, name in enumerate(self.feature_names)}
        self.columns = [np.array([column_of[name] for name in header.features]) for header in self.headers]

        heads = version.manifest.heads.values()
        self.links = np.array([header.link for header in self.headers], np.int64)
        self.slopes = np.array([head.calibration.slope for head in heads]) * [header.scale for header in self.headers]
        self.intercepts = np.array([head.calibration.intercept for head in heads], np.float64)
        self._weights = np.array([head.weight for head in heads], np.float64)

        self._boosters: dict[int, Booster] = {}
        self.uncompiled: list[int] = []
        compiled = []
        for head, header in enumerate(self.headers):
            trees = read_trees(version.models[self.head_names[head]], len(header.features))
            if header.linear or trees.leaf_counts.max() > MOST_COMPILED_LEAVES:
                self.uncompiled.append(head)
            else:
                compiled.append(CompiledHead(head, trees, self.columns[head]))
        self._layout = lay_out(compiled)
        self._steps = len(self._layout.splits) + len(self._layout.category_words)
        # Whatever the first call has to compile or import is paid for here, not by a request.
        self.score(np.zeros((1, len(self.feature_names)), np.float32))

    def is_quick(self, rows: int) -> bool:
        """Whether scoring so many takes about half a millisecond at most, whatever their values."""
        return not self.uncompiled and self._steps * max(rows, kernel.BLOCK) <= QUICK_STEPS

    def weights(self, overrides: Mapping[str, float] | None = None) -> Floats:
        if not overrides:
            return self._weights
        check_weights(overrides, self.version.manifest.heads)
        return np.array(list((self.version.weights | dict(overrides)).values()), np.float64)

    def score(self, values: NDArray[np.floating], weights: Mapping[str, float] | None = None) -> Scores:
        """`weights` replace the version's own for the heads that they name."""
        if values.shape[1:] != (len(self.feature_names),):
            raise ValueError(f"expected {len(self.feature_names)} columns, not an array of shape {values.shape}")
        # An array of any other kind would make numba compile another kernel.
        matrix = np.require(values, np.float32, ("C", "A", "W"))
        sums = np.zeros((len(self.head_names), len(matrix)))
        for head in self.uncompiled if len(matrix) else ():
            sums[head] = self.booster(head).predict(matrix[:, self.columns[head]], raw_score=True, num_threads=1)
        total = kernel.score(
            matrix, self._layout, sums, self.slopes, self.intercepts, self.links, self.weights(weights)
        )
        return Scores(total, sums.T)

    def finite_scores(self, values: NDArray[np.floating], weights: Mapping[str, float] | None = None) -> Scores:
        """A linear tree or an exponential can overflow, and such scores can't be put in order."""
        scores = self.score(values, weights)
        if not np.isfinite(scores.total).all():
            raise NotAllowed(f"version {self.version.name}: it gave a score that is not a finite number")
        return scores

    def booster(self, head: int) -> "Booster":
        if head not in self._boosters:
            from lightgbm import Booster

            self._boosters[head] = Booster(model_str=self.version.models[self.head_names[head]])
        return self._boosters[head]

"""A generated community without follows, and pages of impressions that are spread over it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from feed_storage.records.clock import DAY, system_clock
from feed_storage.records.ids import Ints

PAGE = 20


@dataclass(frozen=True)
class Audience:
    """Account and post N are named `account-N` and `post-N`. The first accounts are also the viewers."""

    accounts: int
    posts: int
    viewers: int

    def write_posts(self, path: Path) -> Path:
        times = np.linspace(system_clock() - 3 * DAY, system_clock() - DAY, self.posts).astype(np.int64)
        columns = {
            "post_id": self.post_names(),
            "author_id": [f"account-{number % self.accounts}" for number in range(self.posts)],
            "created_at": times,
            "text": ["A generated post"] * self.posts,
        }
        csv.write_csv(pa.table(columns), path)
        return path

    def post_names(self) -> list[str]:
        return [f"post-{number}" for number in range(self.posts)]

    def viewer_names(self) -> list[str]:
        return [f"account-{number}" for number in range(self.viewers)]

    def pages(self, count: int) -> tuple[Ints, Ints]:
        """The viewer of each page, and its distinct posts. Half are drawn evenly, and half by a power law."""
        random = np.random.default_rng(1)
        popular = (self.posts ** random.random((count, 2 * PAGE))).astype(np.int64) - 1
        drawn = np.where(random.random(popular.shape) < 0.5, popular, random.integers(0, self.posts, popular.shape))
        ranks = np.array([list(dict.fromkeys(page))[:PAGE] for page in drawn.tolist()])
        return random.integers(0, self.viewers, count), random.permutation(self.posts)[ranks]

"""How large the benchmarks are."""

from dataclasses import dataclass, replace
from typing import TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Scale:
    name: str
    # Of the base network.
    accounts: int
    posts: int
    # Those whose pages are measured. A busy viewer follows ten times as many.
    viewers: int
    busy_viewers: int
    follows: int
    # The viewers whose candidates the models learn from, and the baselines rank.
    sampled: int
    trees: int
    rounds: int
    round_seconds: float

    def pick(self, full: T, tiny: T) -> T:
        return full if self is FULL else tiny

    @property
    def large(self) -> "Scale":
        return self.pick(_LARGE, self)


FULL = Scale("full", 2500, 7500, 200, 20, 200, sampled=30, trees=100, rounds=5, round_seconds=1.5)
# For the cost of pages: so many viewers and posts that no cache of viewers flatters the figures.
_LARGE = replace(FULL, accounts=10_000, posts=100_000, viewers=2000, busy_viewers=0, round_seconds=2.5)
TINY = Scale("tiny", 60, 400, 6, 2, 5, sampled=3, trees=5, rounds=1, round_seconds=0.2)

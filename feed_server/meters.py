"""What one process has counted and timed.

These are plain dictionaries, touched only on the event loop. That needs none of the locks of
prometheus-client's metrics, and they can be sent to other processes and added up there.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct

# A metric's name, then the values of its labels.
Series = tuple[str, ...]

# In seconds. The promised 80 ms, 200 ms and 5 s are among them.
BOUNDS = (
    *(0.00025, 0.0005, 0.001, 0.002, 0.003, 0.005, 0.0075, 0.01, 0.015, 0.025, 0.05),
    *(0.08, 0.12, 0.2, 0.3, 0.5, 1.0, 2.0, 5.0, 10.0, 30.0, 120.0),
)


class Readings(Struct, frozen=True):
    """A count is a list of one. A timing has a count for each bound, one for what is above them all, and its sum."""

    values: dict[Series, list[float]] = {}

    @classmethod
    def total(cls, parts: Iterable["Readings"]) -> "Readings":
        rows = defaultdict(list)
        for part in parts:
            for series, row in part.values.items():
                rows[series].append(row)
        return cls({series: _added(some) for series, some in rows.items()})

    def since(self, earlier: "Readings") -> "Readings":
        negated = {series: [-value for value in row] for series, row in earlier.values.items()}
        return Readings.total([self, Readings(negated)])

    def counts(self, name: str, label: int = 0) -> dict[str, float]:
        """By the values of one of the metric's labels, without those that stand at 0."""
        found: dict[str, float] = {}
        for (metric, *labels), row in self.values.items():
            if metric == name and row[0]:
                found[labels[label]] = found.get(labels[label], 0) + row[0]
        return found

    def buckets(self, *start: str) -> list[float]:
        """Of all the timings whose series start so."""
        rows = [row[:-1] for series, row in self.values.items() if series[: len(start)] == start]
        return _added(rows) or [0] * (len(BOUNDS) + 1)


class Meters:
    def __init__(self) -> None:
        self._counts: defaultdict[Series, float] = defaultdict(float)
        self._timings: defaultdict[Series, list[float]] = defaultdict(lambda: [0] * (len(BOUNDS) + 2))

    def count(self, series: Series, amount: float = 1) -> None:
        self._counts[series] += amount

    def set(self, series: Series, total: float) -> None:
        """For what is counted elsewhere."""
        self._counts[series] = total

    def time(self, series: Series, seconds: float) -> None:
        row = self._timings[series]
        row[bisect_left(BOUNDS, seconds)] += 1
        row[-1] += seconds

    def read(self) -> Readings:
        counts = {series: [count] for series, count in self._counts.items()}
        return Readings(counts | {series: row.copy() for series, row in self._timings.items()})


def share_within(buckets: list[float], seconds: float) -> float:
    """Timings are taken to be spread evenly within a bucket, here and in `percentile`."""
    edges = zip(buckets, (0, *BOUNDS), BOUNDS, strict=False)
    return sum(count * min(max((seconds - low) / (high - low), 0), 1) for count, low, high in edges) / sum(buckets)


def percentile(buckets: list[float], share: float) -> float:
    left = share * sum(buckets)
    for count, low, high in zip(buckets, (0, *BOUNDS), BOUNDS, strict=False):
        if count and left <= count:
            return low + (high - low) * left / count
        left -= count
    return BOUNDS[-1]


def _added(rows: list[list[float]]) -> list[float]:
    return [sum(column) for column in zip(*rows, strict=True)]

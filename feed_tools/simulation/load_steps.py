"""What happened under one rate of load, and whether that was good enough."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from math import ceil
from typing import Any

MOST_P99_MS = 200
MOST_ARRIVAL_SECONDS = 5
MOST_FALLBACKS = 0.001
CONDITIONS = "p99 under 200 ms, posts arriving within 5 s, and under 0.1% of pages falling back or failing"
HEADINGS = (
    "Offered/s",
    "Answered/s",
    "p50 ms",
    "p99 ms",
    "Pages",
    "Fell back",
    "Degraded",
    "Errors",
    "Arrival s",
    "Met",
)


def percentile(values: Sequence[float], share: float) -> float:
    return sorted(values)[ceil(share * len(values)) - 1] if values else 0.0


@dataclass
class Step:
    rate: float
    # From the start to the last answer, and no less than was planned.
    seconds: float
    # Seconds from when each call should have been sent, failed calls included.
    latencies: list[float] = field(default_factory=list)
    # How late the load itself was in sending each.
    lateness: list[float] = field(default_factory=list)
    # For a sample of posts, seconds until a follower's feed had them.
    arrivals: list[float] = field(default_factory=list)
    calls: Counter[str] = field(default_factory=Counter)
    errors: Counter[str] = field(default_factory=Counter)
    pages: int = 0
    fallbacks: int = 0
    # Ranked, but with some degradation.
    degraded: int = 0

    @property
    def throughput(self) -> float:
        return (self.calls.total() - self.errors.total()) / self.seconds

    def latency_ms(self, share: float) -> float:
        return percentile(self.latencies, share) * 1000

    @property
    def is_met(self) -> bool:
        """Any failed call counts as a fallback, so that a server can't meet the latency target by refusing calls."""
        return (
            self.latency_ms(0.99) < MOST_P99_MS
            and max(self.arrivals, default=0) <= MOST_ARRIVAL_SECONDS
            and self.fallbacks + self.errors.total() < MOST_FALLBACKS * self.pages
        )

    def cells(self) -> list[str]:
        """Under `HEADINGS`."""
        figures = (self.rate, self.throughput, self.latency_ms(0.5), self.latency_ms(0.99))
        counts = (self.pages, self.fallbacks, self.degraded, self.errors.total())
        arrival = f"{max(self.arrivals):.2f}" if self.arrivals else "-"
        verdict = "yes" if self.is_met else "no"
        return [*(f"{each:,.1f}" for each in figures), *(f"{each:,}" for each in counts), arrival, verdict]

    def as_json(self) -> dict[str, Any]:
        return {
            "offered_per_second": self.rate,
            "answered_per_second": self.throughput,
            "p50_ms": self.latency_ms(0.5),
            "p99_ms": self.latency_ms(0.99),
            "sent_late_p99_ms": percentile(self.lateness, 0.99) * 1000,
            "calls": dict(self.calls),
            "pages": self.pages,
            "fallbacks": self.fallbacks,
            "degraded": self.degraded,
            "errors": dict(self.errors),
            "posts_followed": len(self.arrivals),
            "slowest_arrival_seconds": max(self.arrivals, default=None),
            "met": self.is_met,
        }


def highest_rate(steps: Iterable[Step]) -> float | None:
    return max((step.rate for step in steps if step.is_met), default=None)


def verdict(steps: Sequence[Step]) -> str:
    if (rate := highest_rate(steps)) is None:
        return f"No rate had {CONDITIONS}."
    untried = " No higher rate was tried." if steps[-1].is_met else ""
    return f"The highest rate with {CONDITIONS} was {rate:,.0f} calls a second.{untried}"

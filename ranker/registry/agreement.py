"""How a version in shadow compares with the live one: sums that every server adds to, and anyone can read."""

import math
from collections import Counter
from typing import Self

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from feed_storage.store.contract import Documents
from feed_storage.store.documents import update_document

TOP = 10

_DOCUMENT = "models/shadow"
# Each bucket of latency is this many times as wide as the one before it.
_GROWTH = 1.1


class Agreement(Struct):
    # The `Shadow.run` that these figures belong to.
    run: int
    sessions: int = 0
    failed: int = 0
    dropped: int = 0
    overlap_sum: float = 0
    correlation_sum: float = 0
    latency_buckets: dict[int, int] = {}

    @classmethod
    def of_session(cls, run: int, live: NDArray[np.float64], shadow: NDArray[np.float64], seconds: float) -> Self:
        """For two or more posts."""
        ours, theirs, count = _ranks(live), _ranks(shadow), len(live)
        overlap = np.count_nonzero((ours < TOP) & (theirs < TOP)) / min(TOP, count)
        correlation = 1 - 6 * ((ours - theirs) ** 2).sum() / (count * (count**2 - 1))
        bucket = round(math.log(max(seconds * 1000, 0.001), _GROWTH))
        return cls(run, 1, 0, 0, float(overlap), float(correlation), {bucket: 1})

    def plus(self, other: "Agreement") -> "Agreement":
        """Adds figures of the same run. If the runs differ, keeps only the later run's."""
        if self.run != other.run:
            return self if self.run > other.run else other
        return Agreement(
            self.run,
            self.sessions + other.sessions,
            self.failed + other.failed,
            self.dropped + other.dropped,
            self.overlap_sum + other.overlap_sum,
            self.correlation_sum + other.correlation_sum,
            dict(Counter(self.latency_buckets) + Counter(other.latency_buckets)),
        )

    def latency_ms(self, quantile: float) -> float:
        buckets = sorted(self.latency_buckets)
        reached = np.cumsum([self.latency_buckets[bucket] for bucket in buckets])
        return float(_GROWTH ** buckets[reached.searchsorted(quantile * self.sessions)])


def _ranks(scores: NDArray[np.float64]) -> NDArray[np.intp]:
    """Ties keep the order that the candidates came in, as they do in a feed."""
    return np.argsort(np.argsort(-scores, kind="stable"))


async def read_agreement(documents: Documents, run: int) -> Agreement:
    stored = _decode(await documents.get(_DOCUMENT))
    return stored if stored.run == run else Agreement(run)


async def add_agreement(documents: Documents, more: Agreement) -> None:
    await update_document(documents, _DOCUMENT, _decode, msgspec.json.encode, lambda old: old.plus(more))


def _decode(stored: bytes | None) -> Agreement:
    return msgspec.json.decode(stored, type=Agreement) if stored else Agreement(run=0)

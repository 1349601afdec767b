"""Adds up the partitions' partial counts.

A partition counts its own leading items and those that it is asked about. An item can trend only once every partition
has counted it, since one where it isn't used at all may still hold much of its usual count.
"""

from collections.abc import Sequence
from typing import Generic

from msgspec import Struct

from candidates.trending.tally import Count, Item, PartialCounts, least_accounts, past_windows, score


class Total(Struct, Generic[Item]):
    score: float
    item: Item
    measure: Item
    accounts: int
    usual: float
    is_trend: bool
    parts: list[Count[Item]]

    def latest_uses(self, count: int) -> list[tuple[int, int]]:
        """The account and `through` of each, newest first."""
        uses = sorted((use for part in self.parts for use in part.latest), reverse=True)
        return [(account, through) for _, through, account in uses[:count]]


def merge(partials: Sequence[PartialCounts[Item]], now: int) -> list[Total[Item]]:
    """The items that several accounts have used, the steepest rise first."""
    windows = past_windows(min((partial.began for partial in partials if partial.began), default=now), now)
    by_item: dict[Item, list[Count[Item]]] = {}
    for partial in partials:
        for count in partial.counts:
            by_item.setdefault(count.item, []).append(count)
    totals = []
    for item, parts in by_item.items():
        if (accounts := sum(part.accounts for part in parts)) > 1:
            usual = sum(part.past for part in parts) / windows
            is_trend = len(parts) == len(partials) and accounts >= least_accounts(usual)
            totals.append(Total(score(accounts, usual), item, parts[0].measure, accounts, usual, is_trend, parts))
    return sorted(totals, key=lambda total: (total.score, total.item), reverse=True)

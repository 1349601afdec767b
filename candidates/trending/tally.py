"""A streaming count of one partition's distinct accounts over the last hour, and of what is usual.

Whether a use counts can change at any time, as when its account is suspended or reinstated. So the tally keeps the
uses that don't count too, and its owner checks them all again in turn.
"""

import heapq
from collections import Counter
from collections.abc import Container, Mapping
from itertools import islice
from math import exp, sqrt
from operator import attrgetter
from typing import Generic, TypeVar

from msgspec import Struct

from feed_storage.records.clock import DAY, HOUR

Item = TypeVar("Item", str, int)
K = TypeVar("K")
V = TypeVar("V")

WINDOW = HOUR
LEAST_ACCOUNTS = 3
# What is usual is an average that forgets over this long.
_MEMORY = 3 * DAY
_LEAST_RISE = 1.5
_MOST_RECENT, _MOST_PAST, _MOST_USUALS = 500_000, 100_000, 100_000
# So that a few accounts can't fill the tally.
_MOST_OF_AN_ACCOUNT = 1000
# The same measures recur in every partition, so each needs more than its share of them.
_LEAST_SHARE_OF_USUALS = 0.2
# For each leading item that is wanted, this many of those with the most accounts are scored.
_SCORED_FOR_EACH = 10
_NEGLIGIBLE = 1e-6


class Use(Struct, Generic[Item], array_like=True, gc=False):
    """An account used a hashtag, or engaged with a post."""

    item: Item
    account: int
    # The post that holds the hashtag, or the reply or repost. For a like it is 0.
    through: int
    time: int
    # Whose usual count the item is held against: a hashtag's own, or that of a post's author.
    measure: Item
    counts: bool = False
    # The usual count already has this account for this item and hour.
    is_repeat: bool = False

    @property
    def key(self) -> tuple[Item, int, int]:
        return self.item, self.account, self.through


class Count(Struct, Generic[Item], array_like=True, gc=False):
    """One partition's part in an item. An account is in only one partition, so these add up."""

    item: Item
    measure: Item
    accounts: int
    # The measure's decayed count of what has left the window.
    past: float
    # The time, `through` and account of the latest uses that count, newest first.
    latest: list[tuple[int, int, int]]


class PartialCounts(Struct, Generic[Item], array_like=True):
    # The time of the tally's first use, or 0.
    began: int
    counts: list[Count[Item]]


class SavedTally(Struct, Generic[Item], array_like=True):
    began: int = 0
    recent: list[Use[Item]] = []
    past: list[Use[Item]] = []
    usual: dict[Item, tuple[float, int]] = {}


def past_windows(began: int, now: int) -> float:
    """What a decayed count that began then is divided by, to give the usual count of one window."""
    return max(_MEMORY * (1 - exp(-max(now - WINDOW - began, 0) / _MEMORY)) / WINDOW, 1)


def least_accounts(usual: float) -> float:
    """How many accounts make a trend."""
    return max(LEAST_ACCOUNTS, _LEAST_RISE * usual)


def score(accounts: int, usual: float) -> float:
    return (accounts - usual) / sqrt(usual + 1)


class Tally(Generic[Item]):
    def __init__(self, saved: SavedTally[Item] | None = None) -> None:
        saved = saved or SavedTally()
        # The part of a worker's room that this tally may fill.
        self.share = 1.0
        # The uses of the last hour, by item and account, and then by what they came through.
        self._recent: dict[tuple[Item, int], dict[int, Use[Item]]] = {}
        self._by_account: Counter[int] = Counter()
        self._expiries: list[tuple[int, tuple[Item, int, int]]] = []
        # For each item, each account's latest use that counts.
        self._counted: dict[Item, dict[int, Use[Item]]] = {}
        # The latest uses that have left the window. Older ones stay in the usual count as they last stood.
        self._past: dict[tuple[Item, int, int], Use[Item]] = {use.key: use for use in saved.past}
        # A fading count of what has left the window, and the time as of which it stands.
        self._usual: dict[Item, tuple[float, int]] = saved.usual
        self._began = saved.began
        for use in saved.recent:
            self._add_recent(use)

    def add(self, use: Use[Item]) -> None:
        """Adding a use again changes nothing."""
        self._began = min(self._began or use.time, use.time)
        self._expire(use.time)
        if self._by_account[use.account] >= _MOST_OF_AN_ACCOUNT or use.key in self._past or self._find(*use.key):
            return
        self._add_recent(use)

    def remove(self, item: Item, account: int, through: int) -> None:
        if use := self._find(item, account, through):
            self._drop(use)
        elif (use := self._past.pop((item, account, through), None)) and use.counts:
            self._add_to_usual(use, -1)

    def set_counts(self, use: Use[Item], counts: bool) -> bool:
        """Returns whether that is a change."""
        if use.counts == counts:
            return False
        use.counts = counts
        if self._past.get(use.key) is use:
            self._add_to_usual(use, 1 if counts else -1)
        else:
            self._recount(use.item, use.account)
        return True

    def recent_uses(self) -> list[Use[Item]]:
        return [use for uses in self._recent.values() for use in uses.values()]

    def past_uses(self) -> list[Use[Item]]:
        return list(self._past.values())

    def leading(self, now: int, least: int, most: int, barred: Container[Item] = ()) -> dict[Item, Item]:
        """The `most` items with `least` accounts or more that rise most steeply here, each with its measure.

        A barred item takes no room from others.
        """
        self._expire(now)
        windows, rises = past_windows(self._began, now), []
        enough = [item for item, accounts in self._counted.items() if len(accounts) >= least]
        for item in heapq.nlargest(_SCORED_FOR_EACH * most, enough, key=lambda item: len(self._counted[item])):
            accounts = self._counted[item]
            measure = next(iter(accounts.values())).measure
            if (rise := score(len(accounts), self._decayed(measure, now - WINDOW) / windows)) > 0:
                rises.append((rise, item, measure))
        leading = {}
        for _, item, measure in sorted(rises, reverse=True):
            leading[item] = measure
            if not (most := most - (item not in barred)):
                break
        return leading

    def accounts(self, item: Item) -> int:
        return len(self._counted.get(item, ()))

    def partial_counts(self, now: int, measures: Mapping[Item, Item], uses: int) -> PartialCounts[Item]:
        """A count for each of these items, even if it is 0, with up to so many of its latest uses."""
        self._expire(now)
        counts = []
        for item, measure in measures.items():
            accounts = self._counted.get(item, {})
            latest = heapq.nlargest(uses, reversed(accounts.values()), key=attrgetter("time", "through"))
            past, listed = (
                self._decayed(measure, now - WINDOW),
                [(use.time, use.through, use.account) for use in latest],
            )
            counts.append(Count(item, measure, len(accounts), past, listed))
        return PartialCounts(self._began, counts)

    def saved(self) -> SavedTally[Item]:
        return SavedTally(self._began, self.recent_uses(), self.past_uses(), self._usual)

    def _add_recent(self, use: Use[Item]) -> None:
        self._recent.setdefault((use.item, use.account), {})[use.through] = use
        self._by_account[use.account] += 1
        heapq.heappush(self._expiries, (use.time, use.key))
        self._recount(use.item, use.account)

    def _find(self, item: Item, account: int, through: int) -> Use[Item] | None:
        return self._recent.get((item, account), {}).get(through)

    def _recount(self, item: Item, account: int) -> None:
        uses = reversed(self._recent.get((item, account), {}).values())
        if latest := next((use for use in uses if use.counts), None):
            self._counted.setdefault(item, {})[account] = latest
        elif self._counted.get(item, {}).pop(account, None) and not self._counted[item]:
            del self._counted[item]

    def _drop(self, use: Use[Item]) -> None:
        pair = use.item, use.account
        del self._recent[pair][use.through]
        if not self._recent[pair]:
            del self._recent[pair]
        self._by_account[use.account] -= 1
        if not self._by_account[use.account]:
            del self._by_account[use.account]
        self._recount(*pair)

    def _expire(self, now: int) -> None:
        while self._expiries and self._expiries[0][0] <= now - WINDOW:
            time, key = heapq.heappop(self._expiries)
            if (use := self._find(*key)) and use.time == time:
                self._move_to_past(use)
        if len(self._expiries) > _MOST_RECENT * self.share:
            self._make_room()
        # Both dictionaries are in the order of last use.
        self._past = _newest(self._past, _MOST_PAST * self.share)
        self._usual = _newest(self._usual, _MOST_USUALS * max(self.share, _LEAST_SHARE_OF_USUALS))

    def _make_room(self) -> None:
        """Uses that don't count go first, so they never push out one that does."""
        uses = sorted(self.recent_uses(), key=lambda use: (use.counts, use.time))
        kept = int(_MOST_RECENT * self.share * 0.9)
        for use in uses[:-kept]:
            self._move_to_past(use)
        self._expiries = [(use.time, use.key) for use in uses[-kept:]]
        heapq.heapify(self._expiries)

    def _move_to_past(self, use: Use[Item]) -> None:
        self._drop(use)
        others = self._recent.get((use.item, use.account), {}).values()
        if use.is_repeat or (others and not use.counts):
            return
        for other in others:
            other.is_repeat = True
        self._past[use.key] = use
        if use.counts:
            self._add_to_usual(use, 1)

    def _add_to_usual(self, use: Use[Item], sign: int) -> None:
        as_of = max(self._usual.get(use.measure, (0, use.time))[1], use.time)
        count = self._decayed(use.measure, as_of) + sign * exp((use.time - as_of) / _MEMORY)
        self._usual.pop(use.measure, None)
        if count > _NEGLIGIBLE:
            self._usual[use.measure] = count, as_of

    def _decayed(self, measure: Item, time: int) -> float:
        count, as_of = self._usual.get(measure, (0, time))
        return count * exp(min(as_of - time, 0) / _MEMORY)


def _newest(values: dict[K, V], most: float) -> dict[K, V]:
    """Drops a tenth more than it must, so that it seldom has to."""
    return values if len(values) <= most else dict(islice(values.items(), len(values) - int(most * 0.9), None))

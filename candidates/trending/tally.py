"""A streaming count of distinct accounts over the last hour, against what is usual."""

import heapq
from math import exp, sqrt
from typing import Generic, NamedTuple, TypeVar

from feed_storage.records.clock import DAY, HOUR

Item = TypeVar("Item", str, int)

WINDOW = HOUR
LEAST_ACCOUNTS = 3
# What is usual is an average that forgets over this long.
_MEMORY = 3 * DAY
_LEAST_RISE = 1.5
_COUNTED, _USUALS = 500_000, 100_000


class Rise(NamedTuple, Generic[Item]):
    score: float
    item: Item
    accounts: int
    usual: float


class Tally(Generic[Item]):
    def __init__(self) -> None:
        # For each item, the post through which each account counts.
        self.recent: dict[Item, dict[int, int]] = {}
        self._measures: dict[Item, Item] = {}
        self._expiries: list[tuple[int, Item, int]] = []
        # A fading count of what has left the window, and the time as of which it stands.
        self._usual: dict[Item, tuple[float, int]] = {}
        self._began = 0

    def add(self, item: Item, account: int, post: int, time: int, measure: Item) -> None:
        """The item is held against what is usual for `measure`: a hashtag against itself, a post against its author."""
        self._began = min(self._began or time, time)
        self._expire(time)
        if account not in (accounts := self.recent.setdefault(item, {})):
            heapq.heappush(self._expiries, (time, item, account))
        accounts[account], self._measures[item] = post, measure

    def remove(self, item: Item, account: int) -> None:
        self.recent.get(item, {}).pop(account, None)

    def rising(self, now: int, count: int) -> list[Rise[Item]]:
        self._expire(now)
        windows = max(_MEMORY * (1 - exp(-max(now - WINDOW - self._began, 0) / _MEMORY)) / WINDOW, 1)
        rises = []
        for item, accounts in self.recent.items():
            if len(accounts) >= LEAST_ACCOUNTS:
                usual = self._faded(self._measures[item], now - WINDOW) / windows
                if len(accounts) >= _LEAST_RISE * usual:
                    rises.append(Rise((len(accounts) - usual) / sqrt(usual + 1), item, len(accounts), usual))
        return heapq.nlargest(count, rises)

    def _faded(self, measure: Item, time: int) -> float:
        count, as_of = self._usual.get(measure, (0, time))
        return count * exp(min(as_of - time, 0) / _MEMORY)

    def _expire(self, now: int) -> None:
        while self._expiries and (self._expiries[0][0] <= now - WINDOW or len(self._expiries) > _COUNTED):
            time, item, account = heapq.heappop(self._expiries)
            if (accounts := self.recent.get(item)) is None:
                continue
            if accounts.pop(account, None):
                measure = self._measures[item]
                count, as_of = self._faded(measure, time) + 1, max(self._usual.pop(measure, (0, time))[1], time)
                self._usual[measure] = count, as_of
            if not accounts:
                del self.recent[item], self._measures[item]
        if len(self._usual) > _USUALS:
            # The dictionary is in the order of last use.
            self._usual = dict(list(self._usual.items())[_USUALS // 10 :])

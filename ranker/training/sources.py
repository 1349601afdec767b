"""Where cases come from, and how they are divided in time."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from pathlib import Path

from feature_store.offline.replay import Past, read_past
from feed_storage.blobs import Blobs
from feed_storage.records.activity import Activity
from feed_storage.records.clock import system_clock
from feed_storage.store.contract import Store
from ranker.training.case import Case, is_outcome
from ranker.training.impression_cases import impression_cases
from ranker.training.log_cases import log_cases
from ranker.training.options import Period, Source
from ranker.training.replay_cases import replay_cases

# With this many posts acted on, real impressions are better training data than a replay of any size.
_PLENTY = 5000


@dataclass(frozen=True)
class Material:
    """All that training and evaluation read, taken at one time so that they need no store while they work."""

    past: Past
    served: list[Case]
    # The activity that is in none of those.
    unserved: Sequence[Activity]
    # The attribution window, in milliseconds.
    window: int
    feature_repo: Path | None = None
    # When it was read. Cases from less than a window before may yet get more actions.
    read_at: float = inf

    def cases(self, source: Source, period: Period) -> tuple[Source, list[Case]]:
        """In order of time. `auto` takes the log, or else all impressions, if they hold enough of what viewers did."""
        events = (event for event in self.past.activity if period.holds(event.time) and event.actor != event.author)
        enough = max(1, min(_PLENTY, len({(event.actor, event.post) for event in events if is_outcome(event)}) / 2))
        tried = []
        for choice in (Source.LOG, Source.IMPRESSIONS, Source.REPLAY) if source is Source.AUTO else (source,):
            cases = self._finished([case for case in self._all(choice) if period.holds(case.time)])
            if sum(len(case.outcomes) for case in cases) >= enough:
                return choice, cases
            tried.append((choice, cases))
        return max(tried, key=lambda each: (sum(len(case.outcomes) for case in each[1]), len(each[1])))

    def _finished(self, cases: list[Case]) -> list[Case]:
        """Drops cases whose attribution window is still open, as actions yet to come would count as negatives.

        If half or more are open, keeps them all.
        """
        finished = [case for case in cases if case.time + self.window <= self.read_at]
        return finished if 2 * len(finished) > len(cases) else cases

    def _all(self, source: Source) -> list[Case]:
        if source is Source.LOG:
            return self.served
        if source is Source.IMPRESSIONS:
            return sorted(self.served + impression_cases(self.unserved, self.window), key=lambda case: case.time)
        return replay_cases(self.past, self.window)


async def gather(store: Store, blobs: Blobs, window: int, feature_repo: Path | None = None) -> Material:
    read_at, past = system_clock(), await read_past(store)
    return Material(past, *await log_cases(blobs, past.activity, window), window, feature_repo, read_at)


def split(cases: list[Case], last_share: float) -> tuple[list[Case], list[Case]]:
    """The earlier cases and the later. Those of one instant stay together, among the earlier."""
    if not (earlier := len(cases) - round(len(cases) * last_share)):
        return [], cases
    end = bisect_right(cases, cases[earlier - 1].time, key=lambda case: case.time)
    return cases[:end], cases[end:]

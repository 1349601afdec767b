"""Measures each page that is served."""

from collections.abc import Callable
from dataclasses import dataclass, field

from feed_server.definitions.definition import BUILT_IN_FEEDS
from feed_server.feeds.request import Degradation, Page
from feed_server.meters import Meters

REASONS = {reason.value: reason.name.lower() for reason in Degradation}
# A process labels the pages of this many of the user's feeds by name. No feed can have the name that the others share.
MOST_NAMED_FEEDS, OTHER_FEEDS = 50, "(other)"


@dataclass(frozen=True, slots=True)
class PageMeter:
    meters: Meters
    trace: Callable[[Page], None] | None
    _named: set[str] = field(default_factory=set)

    def __call__(self, page: Page) -> None:
        meters, feed, whole = self.meters, self._label(page.feed), 0.0
        for timing in page.timings:
            meters.time(("stage_seconds", timing.stage), timing.seconds)
            whole += timing.seconds
        meters.time(("page_seconds", feed), whole)
        meters.count(("pages", "ranked" if page.is_ranked else "chronological", page.model_version, feed))
        for reason in page.degradations:
            meters.count(("degradations", REASONS[reason], feed))
        if page.degradations:
            meters.count(("degraded_pages",))
        if self.trace:
            self.trace(page)

    def _label(self, feed: str) -> str:
        if feed in BUILT_IN_FEEDS:
            return feed
        if len(self._named) < MOST_NAMED_FEEDS:
            self._named.add(feed)
        return feed if feed in self._named else OTHER_FEEDS

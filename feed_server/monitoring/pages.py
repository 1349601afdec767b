"""Measures each page that is served."""

from collections.abc import Callable
from dataclasses import dataclass

from feed_server.feeds.request import Degradation, Page
from feed_server.meters import Meters

REASONS = {reason.value: reason.name.lower() for reason in Degradation}


@dataclass(frozen=True, slots=True)
class PageMeter:
    meters: Meters
    trace: Callable[[Page], None] | None

    def __call__(self, page: Page) -> None:
        meters, whole = self.meters, 0.0
        for timing in page.timings:
            meters.time(("stage_seconds", timing.stage), timing.seconds)
            whole += timing.seconds
        meters.time(("page_seconds",), whole)
        meters.count(("pages", "ranked" if page.is_ranked else "chronological", page.model_version))
        for reason in page.degradations:
            meters.count(("degradations", REASONS[reason]))
        if page.degradations:
            meters.count(("degraded_pages",))
        if self.trace:
            self.trace(page)

"""What a feed is: a value that the runner serves."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from candidates.filters import EntryFilter, Filter, PostFilter
from candidates.policy import Policy
from candidates.sources import OpenTimeline, Source


@dataclass(frozen=True)
class Feed:
    name: str
    # Each fails open. A post that several of them recommend has the first one's reason.
    sources: Sequence[Source]
    # Visibility is not among them: every page checks that, so no feed can leave it out.
    filters: Sequence[Filter]
    policy: Policy
    # What follows the ranked posts, and what a chronological session or a fallback is made of.
    tail: OpenTimeline | None

    @cached_property
    def entry_filters(self) -> list[EntryFilter]:
        return [each for each in self.filters if isinstance(each, EntryFilter)]

    @cached_property
    def post_filters(self) -> list[PostFilter]:
        return [each for each in self.filters if isinstance(each, PostFilter)]

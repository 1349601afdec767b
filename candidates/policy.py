"""How a feed ranks: the settings that an experiment can vary."""

from collections.abc import Mapping
from dataclasses import dataclass

# The limits on authors and conversations hold for any this many slots in a row, whatever the size of the pages.
PAGE = 20


@dataclass(frozen=True, slots=True)
class Policy:
    # The deadlines of the sources, and of features and model together.
    source_seconds: float
    rank_seconds: float
    # How many of the newest followed entries are candidates, and how many candidates the model scores.
    candidates: int = 500
    ranked: int = 100
    # How many followed celebrities' timelines are read for candidates.
    celebrities: int = 20
    # In place of the version's own: how much the cheap score counts in the order of the ranked posts.
    first_stage_blend: float | None = None
    # The most slots that recommendations take while followed posts are left that are no older than this.
    recommendation_share: float = 0.2
    fresh_hours: float = 24
    # Of the recommendations' slots, those that go to new posts by lot.
    exploration_share: float = 0.1
    # The most posts in a row by one author.
    author_run: int = 2
    # The most posts on a page by one author or reposter, and of one conversation.
    author_limit: int = 4
    conversation_limit: int = 2
    # How long after the viewer's last ranked page its posts, and those before, stay demoted.
    refresh_minutes: int = 60
    # How long the viewer's own latest unseen post leads their feed, so that they see it arrive.
    own_post_minutes: int = 5
    # For requests that name no order.
    chronological: bool = False
    # In place of the live version and its own weights.
    model: str | None = None
    weights: Mapping[str, float] | None = None

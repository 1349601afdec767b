"""What a feed asks of the feature store."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from feed_storage.records.ids import Ints
from feed_storage.records.posts import Post


@dataclass(frozen=True, slots=True)
class FeatureRequest:
    """One viewer and their candidates, at one instant."""

    # Negative for a viewer whom no write has named yet.
    viewer: int
    viewer_id: str
    now: int
    # Never reposts: a repost is ranked as its original.
    posts: Sequence[Post]
    # Ascending.
    following: Ints
    context: Mapping[str, str]

"""What a feed asks of the feature store."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from feed_storage.records.ids import Ints
from feed_storage.records.posts import Post
from feed_storage.records.ranking_rows import RankingRows, rows_of


@dataclass(frozen=True, slots=True)
class FeatureRequest:
    """One viewer and their candidates, at one instant."""

    # Negative for a viewer whom no write has named yet.
    viewer: int
    viewer_id: str
    now: int
    # Never of reposts: a repost is ranked as its original.
    rows: RankingRows
    # Ascending.
    following: Ints
    context: Mapping[str, str]
    # The post of each row, if they are at hand. Only users' own views need them, for the IDs that they are keyed by.
    posts: Sequence[Post] = ()

    @classmethod
    def of(
        cls, viewer: int, viewer_id: str, now: int, posts: Sequence[Post], following: Ints, context: Mapping[str, str]
    ) -> Self:
        return cls(viewer, viewer_id, now, rows_of(posts), following, context, posts)


# What a user's own view may be keyed by, and each key's value for every post of a request.
JOIN_KEYS: Mapping[str, Callable[[FeatureRequest], list[str]]] = {
    "author_id": lambda request: [post.author_id for post in request.posts],
    "post_external_id": lambda request: [post.external_id for post in request.posts],
    "post_id": lambda request: [str(post.id) for post in request.posts],
    "viewer_id": lambda request: [request.viewer_id] * len(request.posts),
}

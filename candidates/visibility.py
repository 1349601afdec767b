"""Whether a viewer may see a post. Every read asks this one function, and it fails closed."""

from collections.abc import Mapping
from enum import StrEnum

from candidates.viewer import Viewer
from feed_storage.records.posts import Audience, Post


class Obstacle(StrEnum):
    MISSING = "there is no such post"
    DELETED = "it was deleted"
    BARRED = "the viewer has muted or blocked its author, or is blocked by them"
    AUDIENCE = "it is for its author's followers only"
    THREAD = "the viewer is kept from a post above it in its thread"
    ORIGINAL = "the post that it reposts is gone, no longer public, or kept from the viewer"


def obstacle(viewer: Viewer, post_id: int, posts: Mapping[int, Post]) -> Obstacle | None:
    """`posts` must hold the post, its original and the ancestors of both. What it lacks counts as hidden."""
    post = posts.get(post_id)
    if post is None:
        return Obstacle.MISSING
    if post.deleted:
        return Obstacle.DELETED
    if post.original:
        if obstacle(viewer, post.original, posts) or posts[post.original].audience is not Audience.PUBLIC:
            return Obstacle.ORIGINAL
    elif post.author != viewer.number:
        # A deleted ancestor hides nothing by being deleted, but its audience and author still count.
        for above in post.ancestors:
            if above not in posts or _kept_from(viewer, posts[above]):
                return _kept_from(viewer, post) or Obstacle.THREAD
    return _kept_from(viewer, post)


def _kept_from(viewer: Viewer, post: Post) -> Obstacle | None:
    if post.author in viewer.barred:
        return Obstacle.BARRED
    if post.audience is Audience.PUBLIC or post.author == viewer.number or viewer.follows(post.author):
        return None
    return Obstacle.AUDIENCE

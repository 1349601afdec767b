"""Whether a viewer may see a post. Every read asks this one function, and it fails closed."""

from dataclasses import dataclass, field
from enum import StrEnum

from candidates.viewer import Viewer
from feed_storage.records.posts import FOLLOWERS, PUBLIC, Post
from feed_storage.records.profiles import Profile


class Obstacle(StrEnum):
    MISSING = "there is no such post"
    DELETED = "it was deleted"
    TAKEN_DOWN = "it was taken down"
    ACCOUNT_GONE = "its author, page or group is suspended or deleted"
    PENDING = "its media is not ready"
    BARRED = "the viewer has muted or blocked its author, page or group, or is blocked by them"
    CLOSED_GROUP = "it is in a closed group that the viewer is not in"
    AUDIENCE = "it is for its author's followers or friends only"
    THREAD = "the viewer is kept from a post above it in its thread"
    ORIGINAL = "the post that it reposts is gone, no longer public, or kept from the viewer"


@dataclass(slots=True)
class Facts:
    """A post with its original and the ancestors of both, and the profiles of their authors and places."""

    viewer: Viewer
    posts: dict[int, Post] = field(default_factory=dict)
    profiles: dict[int, Profile] = field(default_factory=dict)
    # Those of the authors of friends-only posts who follow the viewer.
    followers: set[int] = field(default_factory=set)


def obstacle(facts: Facts, post_id: int) -> Obstacle | None:
    post = facts.posts.get(post_id)
    if post is None:
        return Obstacle.MISSING
    if post.is_pointer:
        return obstacle(facts, post.original)
    if post.deleted:
        return Obstacle.DELETED
    if post.taken_down:
        return Obstacle.TAKEN_DOWN
    author = facts.profiles[post.author]
    if author.suspended or author.deleted or (post.place and facts.profiles[post.place].is_gone):
        return Obstacle.ACCOUNT_GONE
    if post.original and (obstacle(facts, post.original) or not is_public(facts, facts.posts[post.original])):
        return Obstacle.ORIGINAL
    if post.author == facts.viewer.number:
        return None
    if post.media and post.is_pending:
        return Obstacle.PENDING
    # An ancestor that is gone hides nothing by being gone, but its audience, author and group still count.
    for above in post.ancestors:
        if above not in facts.posts or _kept_from(facts, facts.posts[above]):
            return _kept_from(facts, post) or Obstacle.THREAD
    return _kept_from(facts, post)


def is_public(facts: Facts, post: Post) -> bool:
    """Whether it may be reposted and recommended."""
    if post.audience is not PUBLIC or (post.media and post.is_pending):
        return False
    return not (post.place and facts.profiles[post.place].is_closed)


def _kept_from(facts: Facts, post: Post) -> Obstacle | None:
    viewer, place = facts.viewer, post.place
    if post.author == viewer.number:
        return None
    if post.author in viewer.barred or place in viewer.barred:
        return Obstacle.BARRED
    is_member = bool(place) and (place == viewer.number or viewer.follows(place))
    if place and not is_member and facts.profiles[place].is_closed:
        return Obstacle.CLOSED_GROUP
    if post.audience is PUBLIC:
        return None
    if post.audience is FOLLOWERS:
        return None if is_member or viewer.follows(post.author) else Obstacle.AUDIENCE
    return None if post.author in facts.followers and viewer.follows(post.author) else Obstacle.AUDIENCE

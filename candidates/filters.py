"""What keeps an entry out of a feed, beyond visibility. Both checks run when a session begins and on every page."""

from dataclasses import dataclass

from candidates.known_posts import KnownPosts
from candidates.viewer import Viewer
from candidates.visibility import Obstacle
from feed_storage.records.entries import POINTER, REPLY, REPOST, Entries
from feed_storage.records.ids import Mask, among


@dataclass(frozen=True, slots=True)
class Filters:
    exclude_replies: bool = False
    exclude_reposts: bool = False
    exclude_recommendations: bool = False


def admitted(entries: Entries, viewer: Viewer, filters: Filters, began: int) -> Mask:
    """What can be told without reading a post. A follow that is newer than the ID `began` doesn't count."""
    graph = viewer.graph
    keep: Mask = among(entries.account, graph.following[graph.since <= began]) | (entries.account == viewer.number)
    if not viewer.profile.no_recommendations:
        keep |= (entries.reason != 0) & ~among(entries.author, graph.unfollowed)
    if viewer.barred:
        keep &= ~among(entries.account, graph.barred) & ~among(entries.author, graph.barred)
    if excluded := REPLY * filters.exclude_replies | REPOST * filters.exclude_reposts:
        keep &= entries.flags & excluded == 0
    return keep


def polled_already(entries: Entries, viewer: Viewer, since_id: int) -> Mask:
    """The pointers of pages and groups to posts that an earlier poll brought from their authors."""
    graph = viewer.graph
    is_pointer = (entries.flags & POINTER != 0) & (entries.account != entries.author)
    was_followed = among(entries.author, graph.following[graph.since <= since_id]) | (entries.author == viewer.number)
    polled: Mask = is_pointer & was_followed & (entries.post <= since_id)
    return polled


def objection(known: KnownPosts, filters: Filters, entry: int, post_id: int, reason: int) -> str | None:
    """Why an admitted entry can't be shown, if it can't. `known` must have loaded the entry."""
    if obstacle := known.obstacle(entry):
        return obstacle
    post = known.posts[post_id]
    if known.reaction(post_id).hidden:
        return "the viewer hid it"
    if post.media and post.is_pending:
        return Obstacle.PENDING
    if reason and not known.is_public(post):
        return "only public posts are recommended"
    if filters.exclude_replies and post.ancestors:
        return "the request excludes replies"
    return None

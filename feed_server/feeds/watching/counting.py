"""How many new posts a viewer would get by polling now."""

from typing import NamedTuple

from feed_server.feeds.feed import FeedReader
from feed_server.feeds.pager import Pager
from feed_server.feeds.position import Position
from feed_server.feeds.request import FeedRequest
from feed_server.feeds.shown_posts import NOTHING_SHOWN
from feed_storage.records.ids import Ints, id_at

MOST = 500


class Count(NamedTuple):
    posts: int
    since_id: int
    viewer: int
    following: Ints


async def count_new_posts(feed: FeedReader, viewer_id: str, since_id: int) -> Count:
    """The viewer's own posts are no news to them. A `since_id` of 0 means now."""
    visit, _ = await feed.visit(FeedRequest(viewer_id, MOST, chronological=True, since_id=since_id, peek=True))
    viewer, began = visit.viewer, visit.began
    if not since_id:
        # A post may still be made in this millisecond, so only what the feed holds of it is past.
        newest = await (await visit.followed()).read(began, id_at(visit.now) - 1, 1)
        since_id = max([id_at(visit.now) - 1, visit.horizon.watermark, *newest.id.tolist()])
        return Count(0, since_id, viewer.number, viewer.graph.following.copy())
    picks, _ = await Pager(visit, Position(viewer.number, 0, began, 0, began), None, NOTHING_SHOWN).scan()
    posts = sum(viewer.number not in (pick.account, visit.known.posts[pick.post].author) for pick in picks)
    return Count(posts, since_id, viewer.number, viewer.graph.following.copy())

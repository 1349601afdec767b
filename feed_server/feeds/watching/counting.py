"""How many new posts a viewer would get by polling now."""

from typing import NamedTuple

from msgspec.structs import replace

from feed_server.feeds.filling import PageFiller
from feed_server.feeds.request import FeedRequest
from feed_server.feeds.runner import FeedRunner
from feed_server.feeds.session import Cursor, Session
from feed_storage.records.ids import Ints, id_at
from feed_storage.records.post_lists import list_number

MOST = 500


class Count(NamedTuple):
    posts: int
    since_id: int
    viewer: int
    following: Ints
    # The `list_number` of each post list that the feed reads for this viewer.
    post_lists: frozenset[int]


async def count_new_posts(runner: FeedRunner, watched: FeedRequest, since_id: int) -> Count:
    """The viewer's own posts are no news to them. A `since_id` of 0 means now."""
    # As a poll even then, so that it meets the pointers that only polls see.
    request = replace(watched, chronological=True, since_id=since_id or 1, peek=True)
    context, _ = await runner.load_context(request)
    viewer, began, before_now = context.viewer, context.newest_id, id_at(context.query.now) - 1
    if not since_id:
        # A post may still be made in this millisecond, so only what the feed holds of it is past.
        newest = (await tail.read(began, before_now, 1)).id.tolist() if (tail := await context.tail()) else []
        posts, since_id = 0, max([before_now, context.sources.horizon.watermark, *newest])
    else:
        picks, _ = await PageFiller(context, Session(Cursor(viewer.number, 0, began, 0, began))).scan(began, MOST)
        posts = sum(viewer.number not in (pick.candidate.account, pick.candidate.post.author) for pick in picks)
    post_lists = frozenset(map(list_number, context.sources.post_lists))
    return Count(posts, since_id, viewer.number, viewer.graph.following.copy(), post_lists)

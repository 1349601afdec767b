"""The trends as one viewer may see them. A hashtag stands only while enough of its posts do."""

from typing import NamedTuple

from msgspec import msgpack

from candidates.known_posts import Card, KnownPosts
from candidates.trending.hashtags import hashtags
from candidates.trending.tally import LEAST_ACCOUNTS
from candidates.viewer import load_viewer
from feed_server.trending.counting import Trend
from feed_storage.caches import Caches


class Hashtag(NamedTuple):
    name: str
    accounts: int
    usual: float
    posts: list[int]


async def read_trends(caches: Caches, viewer_id: str, limit: int) -> tuple[list[Hashtag], list[Card]]:
    trends = msgpack.decode(await caches.redis.call("GET", caches.redis.keys.trending) or b"\x90", type=list[Trend])
    known = KnownPosts(caches, await load_viewer(caches, viewer_id))
    await known.load(
        [post for trend in trends for post in trend.posts], [trend.posts[0] for trend in trends if not trend.hashtag]
    )
    tags, cards = [], []
    for trend in trends:
        posts = [known.posts[post] for post in reversed(trend.posts) if not known.obstacle(post)]
        posts = [post for post in posts if known.is_public(post) and not known.reaction(post.id).hidden]
        if not trend.hashtag:
            cards += [known.card(post.id) for post in posts]
            continue
        spellings = {post.id: name for post in posts if (name := hashtags(post.text).get(trend.hashtag))}
        if len(spellings) >= LEAST_ACCOUNTS:
            accounts = trend.accounts - (len(trend.posts) - len(spellings))
            tags.append(Hashtag(next(iter(spellings.values())), accounts, trend.usual, list(spellings)))
    return tags[:limit], cards[:limit]

"""Says so: a response names each way in which it is degraded, and no other."""

from feature_store.online import RowCache
from feed_server.feeds import shown_posts
from feed_storage.redis.connection import RedisDown
from feed_storage.redis.sessions import SessionKeys
from homefeed import FEED_ORDER_CHRONOLOGICAL, FEED_ORDER_RANKED
from homefeed.v1 import feed_pb2 as pb
from tests.in_process import ids, replaced, running
from tests.promises.redis_faults import IMPATIENT, command, frozen


async def test_says_so_of_nothing_for_a_new_viewer_a_new_author_or_no_candidates(app):
    [empty] = await app.pages("viewer")
    posts = await app.post("author")
    [own] = await app.pages("author")
    for page, expected in ((empty, []), (own, posts)):
        assert (ids(page), page.served_order, list(page.degradations)) == (expected, FEED_ORDER_RANKED, [])
        assert page.model_version and page.request_id and page.next_since_id


async def test_says_so_when_redis_is_down_and_when_it_was_flushed(tmp_path):
    async with running(tmp_path, **IMPATIENT) as app:
        oldest, *_ = posts = (await app.post("viewer", 3))[::-1]
        await app.post("viewer", repost_of=oldest)
        ranked = await app.client.feed_page("viewer", page_size=1, peek=True)
        async with frozen(app):
            [page] = await app.pages("viewer", cursor=ranked.next_cursor)
        assert (page.session_restarted, page.served_order) == (True, FEED_ORDER_CHRONOLOGICAL)
        assert sorted(ids(page)) == posts
        said = set(page.degradations) - {pb.DEGRADATION_DELIVERY_DELAYED}
        assert said == {pb.DEGRADATION_REDIS_UNAVAILABLE, pb.DEGRADATION_SNAPSHOT_NOT_SAVED}

        options = {"order": FEED_ORDER_CHRONOLOGICAL, "page_size": 1}
        with replaced(shown_posts, "CARRIED", 0):
            first = await app.client.feed_page("viewer", **options)
        command(app, "FLUSHALL")
        rest = await app.pages("viewer", cursor=first.next_cursor, **options)
        assert ids(first, *rest) == [oldest, *posts[::-1]]
        assert all(pb.DEGRADATION_REPOSTS_MAY_REPEAT in page.degradations for page in rest)


async def test_says_so_when_the_snapshot_is_refused(app):
    await app.post("stranger", 2)
    posts = await app.post("viewer", 3)

    async def full(*_, **__):
        raise RedisDown("OOM")

    with replaced(SessionKeys, "freeze", full):
        pages = await app.pages("viewer", page_size=2)
    assert ids(*pages) == posts
    for page in pages:
        assert page.served_order == FEED_ORDER_CHRONOLOGICAL
        assert list(page.degradations) == [pb.DEGRADATION_SNAPSHOT_NOT_SAVED]


async def test_says_so_when_every_feature_is_missing(app):
    posts = await app.post("viewer", 2)

    async def unreadable(*_):
        raise RedisDown("Redis is unreachable")

    with replaced(RowCache, "get", unreadable):
        [page] = await app.pages("viewer")
    assert (page.served_order, ids(page)) == (FEED_ORDER_RANKED, posts)
    assert list(page.degradations) == [pb.DEGRADATION_FEATURES_MISSING]

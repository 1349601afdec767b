"""Same cursor, same place: a repeated cursor resumes where it did, with live counts and a full page."""

from functools import partial

import pytest

import homefeed
from feed_storage.redis.private import private_url
from feed_storage.redis.sessions import IDLE_SECONDS
from homefeed import FEED_ORDER_CHRONOLOGICAL, FEED_ORDER_RANKED
from tests.in_process import ids, running
from tests.promises.ranker_faults import failing
from tests.promises.redis_faults import command
from tests.serving import unique
from tests.waiting import eventually

ORDERS = [FEED_ORDER_RANKED, FEED_ORDER_CHRONOLOGICAL]


@pytest.mark.parametrize("order", ORDERS)
def test_same_cursor_same_place_with_live_counts_and_a_top_up(server, order):
    client, (viewer, author) = server.client, unique("viewer", "author")
    for _ in range(8):
        client.create_post(author)
    client.follow(viewer, author)
    page = partial(client.feed_page, viewer, order=order, exclude_recommendations=True)
    cursor = page(page_size=2).next_cursor
    rest = ids(page(cursor=cursor))
    assert ids(page(cursor=cursor, page_size=3)) == rest[:3]
    client.delete_post(author, rest[0])
    client.record_event(author, rest[3], homefeed.ACTION_LIKE)
    again = page(cursor=cursor, page_size=3)
    assert (ids(again), [item.post.like_count for item in again.items]) == (rest[1:4], [0, 0, 1])


def test_same_cursor_same_place_whichever_of_two_answers_the_client_goes_on_from(server):
    client, (viewer, author, reposter) = server.client, unique("viewer", "author", "reposter")
    post, *between = (client.create_post(author).post_id for _ in range(3))
    repost = client.create_post(reposter, repost_of=post).post_id
    client.create_post(author)
    client.batch_follow(viewer, [author, reposter])
    page = partial(client.feed_page, viewer, order=FEED_ORDER_CHRONOLOGICAL)
    cursor = page(page_size=1).next_cursor
    first = page(cursor=cursor, page_size=2)
    client.delete_post(reposter, repost)
    second = page(cursor=cursor, page_size=1)
    assert ids(first, page(cursor=first.next_cursor)) == [post, *between[::-1]]
    assert ids(second, page(cursor=second.next_cursor)) == [*between[::-1], post]


async def test_same_cursor_same_place_in_a_fallback_when_a_recommended_author_is_followed(app):
    posts = await app.post("author", 40)
    with failing():
        first = await app.client.feed_page("viewer", page_size=1)
    await app.client.follow("viewer", "author")
    assert ids(first) + await app.feed("viewer", cursor=first.next_cursor, page_size=3) == posts


async def test_same_cursor_same_place_on_another_server(tmp_path, redis):
    shared = {"redis_url": private_url(tmp_path)}
    async with running(tmp_path / "data", **shared) as app:
        await app.post("viewer", 6)
        first, *rest = await app.pages("viewer", page_size=2)
    async with running(tmp_path / "data", **shared) as app:
        again = await app.pages("viewer", cursor=first.next_cursor)
        assert (ids(*again), again[0].session_restarted) == (ids(*rest), False)


async def test_same_cursor_same_place_until_the_snapshot_expires_and_then_a_marked_restart(app):
    posts = await app.post("viewer", 4)
    ranked, newest = [await app.client.feed_page("viewer", page_size=2, order=order, peek=True) for order in ORDERS]
    [snapshot] = command(app, "KEYS", "*snapshot*")
    command(app, "EXPIRE", snapshot, 100)
    await app.client.feed_page("viewer", cursor=ranked.next_cursor, page_size=1, peek=True)
    assert 100 < command(app, "TTL", snapshot) <= IDLE_SECONDS
    command(app, "PEXPIRE", snapshot, 1)
    await eventually(lambda: not command(app, "EXISTS", snapshot))
    pages = await app.pages("viewer", cursor=ranked.next_cursor, page_size=3)
    assert ([page.session_restarted for page in pages], sorted(ids(*pages))) == ([True, False], sorted(posts))
    command(app, "FLUSHALL")
    assert await app.newest_first("viewer", cursor=newest.next_cursor) == posts[2:]

"""Every call, through both clients, against the real server."""

import re
from contextlib import aclosing, closing
from datetime import UTC, datetime
from itertools import islice

import grpc
import pytest

import homefeed
from feed_server import limits
from homefeed import ACTION_DWELL, ACTION_LIKE, ACTION_UNLIKE, AUDIENCE_FOLLOWERS, FEED_ORDER_CHRONOLOGICAL, Event
from homefeed.v1 import feed_pb2, graph_pb2, post_pb2
from tests.serving import unique
from tests.waiting import PATIENCE, eventually


@pytest.fixture
def client(connect, server):
    return connect(server.address, timeout=PATIENCE)


def texts(items):
    return [item.post.text for item in items]


def test_every_call_of_the_api_has_a_method():
    services = [
        service for file in (feed_pb2, graph_pb2, post_pb2) for service in file.DESCRIPTOR.services_by_name.values()
    ]
    names = {re.sub(r"\B([A-Z])", r"_\1", method.name).lower() for service in services for method in service.methods}
    assert names - set(dir(homefeed.Client)) == {"get_feed"}


async def test_a_post_is_named_by_either_id(client):
    author, name, other_name = unique("author", "post", "other")
    post = await client.create_post(author, "first", external_id=name, attributes='{"a": 1}')
    other = await client.create_post(author, "other", external_id=other_name, audience=AUDIENCE_FOLLOWERS)
    assert (post.text, post.attributes, other.audience) == ("first", '{"a": 1}', AUDIENCE_FOLLOWERS)
    assert await client.get_post(author, name) == await client.get_post(author, post.post_id) == post
    assert await client.batch_get_posts(author, iter([name, other.post_id])) == [other, post]

    await client.delete_post(author, name)
    await client.delete_post(author, other.post_id)
    assert await client.batch_get_posts(author, [post.post_id, other_name]) == []


async def test_an_update_changes_only_what_is_given(client):
    (author,) = unique("author")
    post = await client.create_post(author, "first", attributes="1")
    edited = await client.update_post(author, post.post_id, audience=AUDIENCE_FOLLOWERS)
    assert (edited.text, edited.attributes, edited.audience) == ("first", "1", AUDIENCE_FOLLOWERS)
    edited = await client.update_post(author, post.post_id, text="", attributes="")
    assert (edited.text, edited.attributes, edited.audience) == ("", "", AUDIENCE_FOLLOWERS)


async def test_replies_and_reposts_are_listed_across_pages(client):
    author, fan, name = unique("author", "fan", "post")
    post = await client.create_post(author, "first", external_id=name)
    replies = [await client.create_post(fan, "reply", reply_to=parent) for parent in (name, post.post_id, name)]
    repost = await client.create_post(fan, repost_of=name)
    assert repost.repost_of_post_id == post.post_id
    ids = [reply.post_id for reply in replies]
    assert [reply.post_id for reply in await client.list_replies(author, name, page_size=2)] == ids
    assert [own.post_id for own in await client.list_posts(author, fan, page_size=1)] == [repost.post_id, *ids[::-1]]


async def test_follows_and_blocks(client):
    account, first, second, hostile = unique("account", "first", "second", "hostile")
    await client.block(hostile, account)
    assert await client.batch_follow(account, iter([first, second, hostile])) == [hostile]
    assert sorted(await client.list_following(account, page_size=1)) == [first, second]
    await client.unblock(hostile, account)
    await client.follow(account, hostile)
    await client.unfollow(account, first)
    assert (await client.list_followers(hostile), await client.list_followers(first)) == ([account], [])


async def test_what_a_viewer_turned_away_is_listed(client):
    viewer, blocked, muted, dull = unique("viewer", "blocked", "muted", "dull")
    post = await client.create_post(dull)
    await client.block(viewer, blocked)
    await client.mute(viewer, muted)
    await client.show_less(viewer, dull)
    await client.record_event(viewer, post.post_id, homefeed.ACTION_HIDE)
    assert (await client.list_blocks(viewer), await client.list_mutes(viewer)) == ([blocked], [muted])
    assert [hidden.post_id for hidden in await client.list_hidden_posts(viewer)] == [post.post_id]
    assert await client.list_shown_less(viewer) == [dull]
    await client.undo_show_less(viewer, dull)
    assert await client.list_shown_less(viewer) == []


async def test_a_watch_counts_new_posts(server):
    viewer, author = unique("viewer", "author")
    server.client.follow(viewer, author)
    post = server.client.create_post(author)
    await eventually(lambda: server.client.feed_page(viewer, since_id=1, peek=True).next_since_id >= post.post_id)
    with closing(server.client.watch_feed(viewer, since_id=1)) as counts:
        assert next(counts) == 1
    async with (
        homefeed.AsyncClient(server.address) as client,
        aclosing(client.watch_feed(viewer, since_id=1)) as counts,
    ):
        assert await anext(counts) == 1


async def test_a_refused_watch_raises_like_any_call(client):
    with pytest.raises(homefeed.InvalidArgument, match="viewer_id"):
        await client.watch_feed("")


async def test_a_feed_takes_orders_filters_bounds_and_mutes(client, server):
    viewer, author, stranger = unique("viewer", "author", "stranger")
    await client.follow(viewer, author)
    first, second = [await client.create_post(author, text) for text in ("1", "2")]
    await client.create_post(author, "reply", reply_to=first.post_id)
    shared = await client.create_post(stranger, "shared")
    repost = await client.create_post(author, repost_of=shared.post_id)
    await eventually(lambda: server.client.feed_page(viewer, since_id=1, peek=True).next_since_id >= repost.post_id)

    async def newest(**options):
        return texts(await client.feed(viewer, order=FEED_ORDER_CHRONOLOGICAL, page_size=1, **options))

    assert await newest() == ["shared", "reply", "2", "1"]
    assert await newest(exclude_replies=True) == ["shared", "2", "1"]
    assert await newest(exclude_reposts=True) == ["reply", "2", "1"]
    assert await newest(since_id=first.post_id, max_id=second.post_id) == ["2"]
    assert sorted(texts(await client.feed(viewer, page_size=3, exclude_recommendations=True))) == sorted(await newest())

    page = await client.feed_page(viewer, order=FEED_ORDER_CHRONOLOGICAL, page_size=2)
    assert texts(page.items) + await newest(cursor=page.next_cursor) == await newest()

    await client.mute(viewer, author)
    assert await newest() == []
    await client.unmute(viewer, author)
    assert len(await newest()) == 4


async def test_extra_candidates_are_named_by_either_id(client):
    viewer, author, name = unique("viewer", "author", "post")
    posts = [await client.create_post(author), await client.create_post(author, external_id=name)]
    items = await client.feed(viewer, extra_candidates=[posts[0].post_id, name], context={"device": "phone"}, peek=True)
    caller = homefeed.RecommendationReason.RECOMMENDATION_REASON_CALLER
    assert {item.post.post_id for item in items if item.recommendation_reason == caller} == {p.post_id for p in posts}


async def test_a_post_is_explained(client):
    author, name = unique("author", "post")
    await client.create_post(author, external_id=name)
    explained = await client.explain_post(author, name, context={"device": "phone"})
    assert (explained.source, explained.HasField("explanation")) == (homefeed.Source.SOURCE_OWN, True)


async def test_events_are_kept_or_refused_one_by_one(client):
    viewer, author, name = unique("viewer", "author", "post")
    post = await client.create_post(author, external_id=name)
    await client.record_event(viewer, name, ACTION_LIKE)
    await client.record_event(viewer, post.post_id, ACTION_DWELL, dwell_ms=6000, event_time=datetime.now(UTC))
    await client.record_event(viewer, name, "bookmark")
    assert (await client.get_post(viewer, name)).viewer_liked
    with pytest.raises(homefeed.InvalidArgument, match="dwell_ms"):
        await client.record_event(viewer, name, ACTION_DWELL, dwell_ms=-1)

    events = [Event(viewer_id=viewer, post_id=post.post_id, action=ACTION_UNLIKE), Event(event_id="bad")]
    assert [(refused.index, refused.event_id) for refused in await client.record_events(events)] == [(1, "bad")]
    assert not (await client.get_post(viewer, name)).viewer_liked
    assert not events[0].event_id


async def test_each_refusal_has_its_class_status_and_message(client):
    author, other = unique("author", "other")
    post = await client.create_post(author, "first", idempotency_key="key")
    with pytest.raises(homefeed.InvalidArgument, match=r"^viewer_id: ") as raised:
        await client.feed("")
    assert (raised.value.status, raised.value.message) == (grpc.StatusCode.INVALID_ARGUMENT, str(raised.value))
    with pytest.raises(homefeed.NotFound):
        await client.get_post(author, 1)
    with pytest.raises(homefeed.PermissionDenied):
        await client.update_post(other, post.post_id, text="mine")
    with pytest.raises(homefeed.AlreadyExists):
        await client.create_post(author, "second", idempotency_key="key")
    await client.block(author, other)
    with pytest.raises(homefeed.FailedPrecondition):
        await client.follow(other, author)


async def test_slips_that_the_wire_would_hide_are_refused(client):
    with pytest.raises(TypeError, match="target_ids"):
        await client.batch_follow("account", "author")
    with pytest.raises(homefeed.InvalidArgument, match="reply_to_external_id"):
        await client.create_post("author", "reply", reply_to="")


async def test_a_page_of_the_longest_posts_arrives(client):
    (author,) = unique("author")
    for _ in range(65):
        await client.create_post(author, "x" * limits.TEXT_BYTES, audience=AUDIENCE_FOLLOWERS)
    page = await client.feed_page(author, order=FEED_ORDER_CHRONOLOGICAL, page_size=65)
    assert page.ByteSize() > 4 * 1024 * 1024


async def test_async_pages_carry_their_cursors(server):
    (author,) = unique("author")
    async with homefeed.AsyncClient(server.address, timeout=PATIENCE) as client:
        for text in "123":
            await client.create_post(author, text)
        pages = [page async for page in client.list_posts(author, author, page_size=2).pages()]
    assert [(len(page.posts), bool(page.next_cursor)) for page in pages] == [(2, True), (1, False)]


def test_a_feed_outlives_its_session_and_repeats_nothing(own_server):
    client = own_server.start().client
    client.follow("viewer", "author")
    posts = [client.create_post("author", text) for text in "12345"]
    own_server.delivered(posts[-1])
    feed = client.feed("viewer", page_size=2, reports_impressions=True)
    shown = texts(islice(feed, 2))
    with own_server.redis() as redis:
        redis.flushall()
    shown += texts(islice(feed, 1))
    assert sorted(shown + texts(feed)) == list("12345")

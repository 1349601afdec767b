"""Once: a repeated call and a redelivered job have their effect once, and a failed call wholly or not at all."""

import asyncio

import pytest

import homefeed
from feed_storage.records.clock import DAY, MINUTE
from feed_storage.records.entries import Entries
from feed_storage.redis.feeds import Feeds
from homefeed import ACTION_CLICK, ACTION_LIKE, ACTION_UNLIKE, Event
from tests.in_process import held
from tests.serving import unique
from tests.waiting import eventually


async def test_once_for_an_idempotency_key_for_a_day(app):
    [post] = set(await app.post("author", 10, text="one", idempotency_key="key"))
    with pytest.raises(homefeed.AlreadyExists, match="idempotency_key"):
        await app.post("author", text="two", idempotency_key="key")
    assert await app.post("other", text="one", idempotency_key="key") != [post]
    app.clock.ahead = DAY - 5 * MINUTE
    assert await app.post("author", text="one", idempotency_key="key") == [post]
    assert await app.newest_first("author") == [post]
    app.clock.ahead = DAY
    assert await app.post("author", text="two", idempotency_key="key") != [post]


def test_once_for_a_reply_whose_parent_has_gone_since(server):
    client, (author, replier) = server.client, unique("author", "replier")
    parent = client.create_post(author).post_id
    reply = client.create_post(replier, reply_to=parent, idempotency_key="key")
    client.delete_post(author, parent)
    assert client.create_post(replier, reply_to=parent, idempotency_key="key") == reply


def test_once_for_a_repost_and_for_its_undoing(server):
    client, (author, one, other) = server.client, unique("author", "one", "other")
    post = client.create_post(author).post_id
    [repost] = {client.create_post(one, repost_of=post).post_id for _ in range(2)}
    client.create_post(other, repost_of=repost)
    assert client.get_post(author, post).repost_count == 2
    for _ in range(2):
        client.delete_post(one, repost)
    assert client.get_post(author, post).repost_count == 1


def test_once_for_an_event_id(server):
    client, (author, viewer) = server.client, unique("author", "viewer")
    post = client.create_post(author).post_id
    for event_id, action in (("1", ACTION_LIKE), ("2", ACTION_UNLIKE), ("1", ACTION_LIKE)):
        client.record_event(viewer, post, action, event_id=event_id)
    client.record_event(author, post, ACTION_LIKE, event_id="1")
    assert (client.get_post(viewer, post).like_count, client.get_post(viewer, post).viewer_liked) == (1, False)


async def test_once_so_a_second_like_or_one_of_an_unseeable_post_moves_no_counter_or_feature(app):
    [public], [private] = await app.post("author"), await app.post("author", audience=homefeed.AUDIENCE_FOLLOWERS)
    events = [Event(viewer_id="viewer", post_id=post, action=ACTION_LIKE) for post in (public, public, private)]
    events.append(Event(viewer_id="viewer", post_id=public, action=ACTION_CLICK, event_id="click"))
    for _ in range(2):
        assert [refusal.index for refusal in await app.client.record_events(events)] == [2]
    assert [post.like_count for post in await app.client.batch_get_posts("author", [public, private])] == [1, 0]
    # Features are folded from this history and nothing else.
    activity = [event for event in await app.core.history.all() if event.action != "post"]
    assert [(event.action, event.post) for event in activity] == [("like", public), ("click", public)]


async def test_once_for_a_job_that_is_delivered_again(app):
    await app.client.follow("viewer", "author")
    await app.feed("viewer")
    posts = await app.delivered(await app.post("author", 3))
    entries = Entries.of((await app.core.store.posts.get(posts)).values())
    await Feeds(app.core.redis).append([await app.core.caches.accounts.find("viewer")], entries.pack())
    assert await app.newest_first("viewer", page_size=1) == posts
    assert sorted(await app.feed("viewer", page_size=1), reverse=True) == posts


def test_once_so_a_refused_post_leaves_no_trace(server):
    client, (author, taken) = server.client, unique("author", "taken")
    parent = client.create_post(author, external_id=taken)
    with pytest.raises(homefeed.AlreadyExists, match="external_id"):
        client.create_post(author, external_id=taken, reply_to=taken, idempotency_key="key")
    assert list(client.list_posts(author, author)) == [parent]
    assert client.create_post(author, "the key is still free", idempotency_key="key").post_id > parent.post_id


async def test_once_so_a_delete_whose_caller_gives_up_midway_is_finished(app):
    [post] = await app.post("author")
    assert await app.client.batch_get_posts("viewer", [post])
    with held(app.core.store.posts, "delete") as stored:
        call = asyncio.ensure_future(app.client.delete_post("author", post))
        await stored.wait()
        call.cancel()

    async def is_gone():
        return not await app.client.batch_get_posts("viewer", [post])

    await eventually(is_gone)

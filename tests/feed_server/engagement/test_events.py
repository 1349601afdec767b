from datetime import UTC, datetime

import pytest
from google.protobuf.timestamp_pb2 import Timestamp

from feed_server.feeds import impressions
from feed_server.limits import DWELL_MS
from feed_storage.errors import Unavailable
from feed_storage.records.ids import time_of
from homefeed import (
    ACTION_CLICK,
    ACTION_DWELL,
    ACTION_IMPRESSION,
    ACTION_LIKE,
    ACTION_UNLIKE,
    AUDIENCE_FOLLOWERS,
    AUDIENCE_FRIENDS,
    Event,
)
from tests.in_process import replaced
from tests.serving import unique
from tests.waiting import eventually


def test_a_bad_event_is_refused_alone_by_the_name_of_its_field(server):
    client, (viewer, author) = server.client, unique("viewer", "author")
    post = client.create_post(author).post_id
    faults = [
        ("viewer_id", {"viewer_id": ""}),
        ("event_id", {"event_id": "x" * 257}),
        ("request_id", {"request_id": "\n"}),
        ("post_id", {"post_id": 0}),
        ("post_id", {"post_id": -1}),
        ("post_id", {"post_id": 1}),
        ("post_external_id", {"post_id": 0, "post_external_id": "unknown"}),
        ("action", {"action": 0}),
        ("action", {"action": 99}),
        ("action", {"custom_action": "share"}),
        ("custom_action", {"action": 0, "custom_action": "Share!"}),
        ("custom_action", {"action": 0, "custom_action": "reply"}),
        ("dwell_ms", {"dwell_ms": -1}),
        ("dwell_ms", {"dwell_ms": DWELL_MS + 1}),
    ]
    good = {"viewer_id": viewer, "post_id": post, "action": ACTION_LIKE}
    refused = client.record_events([Event(**good | fault) for _, fault in faults] + [Event(**good)])
    assert [(each.index, each.cause.split(":")[0]) for each in refused] == [*enumerate(field for field, _ in faults)]
    assert client.get_post(viewer, post).like_count == 1


def test_a_like_can_be_taken_back_out_of_sight_and_a_late_one_does_not_undo_that(server):
    client, (viewer, author) = server.client, unique("viewer", "author")
    post = client.create_post(author).post_id
    client.record_event(viewer, post, ACTION_LIKE)
    client.update_post(author, post, audience=AUDIENCE_FOLLOWERS)
    server.delivered(client.create_post(author))
    client.record_event(viewer, post, ACTION_UNLIKE)
    client.follow(viewer, author)
    client.record_event(viewer, post, ACTION_LIKE, event_time=datetime(2001, 1, 1, tzinfo=UTC))
    assert client.get_post(author, post).like_count == 0


async def test_events_reach_the_history_dated_between_the_post_and_now(app):
    [post] = await app.post("viewer")
    about = {"viewer_id": "viewer", "post_id": post}
    events = [
        Event(**about, action=ACTION_CLICK, event_time=Timestamp(seconds=-(2**62)), request_id="request"),
        Event(**about, action=ACTION_DWELL, event_time=Timestamp(seconds=2**62), dwell_ms=7000),
        Event(**about, custom_action="share"),
    ]
    assert await app.client.record_events(events) == []
    click, dwell, share = (row for row in await app.core.history.all() if row.action != "post")
    assert (click.request_id, dwell.dwell_ms, share.action) == ("request", 7000, "share")
    assert time_of(post) == click.time <= dwell.time == share.time <= app.clock()


async def test_a_repeated_cursor_counts_the_page_before_it_once(app):
    posts = await app.post("viewer", 2)
    first = await app.client.feed_page("viewer", since_id=1, page_size=1)
    for _ in range(2):
        await app.client.feed_page("viewer", since_id=1, cursor=first.next_cursor)

    async def impressions():
        activity = await app.core.history.all()
        return [event.post for event in activity if event.action == "impression"]

    assert await eventually(impressions) == posts[:1]


async def test_a_batch_of_impressions_is_checked_and_counts_once_as_a_record_for_each_page(app):
    posts, [private] = await app.post("author", 3), await app.post("author", audience=AUDIENCE_FOLLOWERS)
    events = [
        Event(viewer_id=viewer, post_id=post, action=ACTION_IMPRESSION, event_id=str(post), request_id=viewer)
        for post in [*posts, private]
        for viewer in ("one", "other")
    ]
    assert await app.client.record_events(events[:1]) == []
    assert [each.index for each in await app.client.record_events(events)] == [6, 7]
    shown = [(row.request_id, row.post) for row in await app.core.history.all() if row.action == "impression"]
    assert sorted(shown) == sorted((viewer, post) for viewer in ("one", "other") for post in posts)
    assert await app.core.activity.ends() == {0: 4 + 3}


async def test_inferred_impressions_wait_for_the_log_and_those_that_are_lost_are_counted(app, monkeypatch):
    async def down(_):
        raise Unavailable("the log is down")

    posts, viewer = await app.post("viewer", 2), await app.core.caches.accounts.find("viewer")
    inferred = impressions.InferredImpressions(app.core.caches, app.core.activity, app.clock)
    monkeypatch.setattr(impressions, "_WAITING_PAGES", 2)
    for session in range(3):
        inferred.infer(viewer, posts, session, served=2)
    with replaced(app.core.activity, "append", down), pytest.raises(Unavailable):
        await inferred.flush()
    await inferred.flush()
    assert [row.post for row in await app.core.history.all() if row.action == "impression"] == posts * 2
    inferred.infer(viewer, posts, 4, served=2)
    with replaced(app.core.activity, "append", down):
        await inferred.close()
    assert inferred.dropped == 4


@pytest.mark.parametrize("slots", [1, 1024])
async def test_inferred_impressions_name_their_own_posts_and_leave_out_unknown_ones(app, monkeypatch, slots):
    monkeypatch.setattr(impressions, "_SLOTS", slots)
    [first], [second] = await app.post("one"), await app.post("other")
    one, other = [await app.core.caches.accounts.find(name) for name in ("one", "other")]
    inferred = impressions.InferredImpressions(app.core.caches, app.core.activity, app.clock)
    for session in range(2):
        for number, page in enumerate([[first, 5, second], [5], [second]], 1):
            inferred.infer(one, page, session, served=10 * number)
        await inferred.flush()
    shown = [(row.post, row.author) for row in await app.core.history.all() if row.action == "impression"]
    assert shown == [(first, one), (second, other), (second, other)] * 2


async def test_viewers_of_one_batch_are_each_checked_by_their_own_ties(app):
    for follower, followed in [("friend", "author"), ("author", "friend"), ("fan", "author")]:
        await app.client.follow(follower, followed)
    await app.client.block("author", "blocked")
    posts = [(await app.post("author", audience=each))[0] for each in (AUDIENCE_FRIENDS, AUDIENCE_FOLLOWERS, 0)]
    viewers = ["friend", "fan", "stranger", "blocked"]
    events = [Event(viewer_id=viewer, post_id=post, action=ACTION_IMPRESSION) for viewer in viewers for post in posts]
    assert [each.index for each in await app.client.record_events(events)] == [3, 6, 7, 9, 10, 11]

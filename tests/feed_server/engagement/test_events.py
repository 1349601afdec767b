from datetime import UTC, datetime

from google.protobuf.timestamp_pb2 import Timestamp

from feed_server.limits import DWELL_MS
from feed_storage.records.ids import time_of
from homefeed import ACTION_CLICK, ACTION_DWELL, ACTION_LIKE, ACTION_UNLIKE, AUDIENCE_FOLLOWERS, Event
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
    _, start = await app.core.store.history.after(0, 10)
    about = {"viewer_id": "viewer", "post_id": post}
    events = [
        Event(**about, action=ACTION_CLICK, event_time=Timestamp(seconds=-(2**62)), request_id="request"),
        Event(**about, action=ACTION_DWELL, event_time=Timestamp(seconds=2**62), dwell_ms=7000),
        Event(**about, custom_action="share"),
    ]
    assert await app.client.record_events(events) == []
    (click, dwell, share), _ = await app.core.store.history.after(start, 10)
    assert (click.request_id, dwell.dwell_ms, share.action) == ("request", 7000, "share")
    assert time_of(post) == click.time <= dwell.time == share.time <= app.clock()


async def test_a_repeated_cursor_counts_the_page_before_it_once(app):
    posts = await app.post("viewer", 2)
    first = await app.client.feed_page("viewer", since_id=1, page_size=1)
    for _ in range(2):
        await app.client.feed_page("viewer", since_id=1, cursor=first.next_cursor)

    async def impressions():
        activity, _ = await app.core.store.history.after(0, 10)
        return [event.post for event in activity if event.action == "impression"]

    assert await eventually(impressions) == posts[:1]

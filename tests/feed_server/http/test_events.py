"""One bad event costs only itself."""

import json

import grpc
import pytest
import pytest_asyncio

import homefeed
from homefeed.v1.feed_pb2 import RecordEventsRequest, RecordEventsResponse
from tests.guarded import bearer, guarded
from tests.serving import unique

pytestmark = pytest.mark.asyncio(loop_scope="module")

# Each spoils a like, and has a word of the cause.
FAULTS = {
    b'"dwellMs": "long"': "dwellMs",
    b'"dwellMs": NaN': "dwellMs",
    b'"dwellMs": 1e999': "dwellMs",
    b'"dwellMs": true': "dwellMs",
    b'"dwellMs": -7': "dwell_ms",
    b'"dwellMs": ' + b"9" * 5000: "dwellMs",
    b'"postId": 1.5': "postId",
    b'"postId": "-1"': "post_id",
    b'"requestId": 7': "requestId",
    b'"requestId": "\\ud83d"': "requestId",
    b'"requestId": "\xff"': "requestId",
    b'"requestId": "\n"': "request_id",
    b'"action": "ACTION_WAVE"': "action",
    b'"action": "\\ud83d"': "action",
    b'"action": 99': "action",
    b'"action": []': "action",
    b'"eventTime": "yesterday"': "eventTime",
    b'"eventTime": 1700000000': "eventTime",
    b'"eventTime": "2025-13-01T00:00:00Z"': "eventTime",
    b'"eventTime": "\\ud83d"': "eventTime",
    b'"viewerId": "another"': "differs from what Homefeed-Account says",
    b'"colour": ' + b"[" * 50 + b"]" * 50: "colour",
    b'"\\ud83d": 1': "event",
    b'"[extension]": 1': "event",
}


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def app(tmp_path_factory):
    async with guarded(tmp_path_factory.mktemp("guarded")) as app:
        yield app


@pytest.mark.parametrize("with_token", [False, True])
async def test_over_http_each_fault_is_refused_at_its_own_index(app, with_token):
    viewer, author = unique("viewer", "author")
    first, spoiled, last = [(await app.backend.create_post(author)).post_id for _ in range(3)]

    def like(post, event_id, *more):
        members = json.dumps({"postId": str(post), "action": "ACTION_LIKE", "eventId": event_id})[1:-1].encode()
        return b"{" + b", ".join([members, *more]) + b"}"

    bad = [like(spoiled, f"bad-{index}", fault) for index, fault in enumerate(FAULTS, 1)]
    body = b'{"events": [' + b", ".join([like(first, "first"), *bad, b"7", b"null", like(last, "last")]) + b"]}"
    headers = bearer(await app.token(viewer) if with_token else app.key)
    headers |= {"Homefeed-Account": viewer, "Content-Type": "application/json"}
    response = await app.http.post("/v1/events", content=body, headers=headers)
    assert response.status_code == 200, response.text
    refused = response.json()["refused"]
    assert [each["index"] for each in refused] == list(range(1, len(FAULTS) + 3))
    for each, word in zip(refused, FAULTS.values(), strict=False):
        assert (each["eventId"], word in each["cause"]) == (f"bad-{each['index']}", True), each
    posts = await app.backend.batch_get_posts(viewer, [first, spoiled, last])
    assert [post.viewer_liked for post in posts] == [True, False, True]


async def test_a_fraction_of_a_millisecond_is_rounded(app):
    [viewer] = unique("viewer")
    post = (await app.backend.create_post("author")).post_id
    dwell = {"viewerId": viewer, "postId": str(post), "action": "ACTION_DWELL"}
    events = [dwell | {"dwellMs": 1234.6}, dwell | {"dwell_ms": "99.2"}]
    response = await app.http.post("/v1/events", json={"events": events}, headers=bearer(app.key))
    assert response.json() == {"refused": []}
    await app.backend.record_event(viewer, post, homefeed.ACTION_DWELL, dwell_ms=7.7)
    dwells = [row for row in await app.core.history.all() if (row.post, row.action) == (post, "dwell")]
    assert [row.dwell_ms for row in dwells] == [1235, 99, 8]


async def test_over_grpc_a_string_that_is_not_utf8_costs_only_its_event(app):
    [viewer] = unique("viewer")
    posts = [(await app.backend.create_post("author")).post_id for _ in range(3)]
    events = [homefeed.Event(viewer_id=viewer, post_id=post, action=homefeed.ACTION_LIKE) for post in posts]
    events[1].request_id = "???"
    wire = RecordEventsRequest(events=events).SerializeToString().replace(b"???", b"\xed\xa0\xbd")
    async with grpc.aio.insecure_channel(app.address) as channel:
        call = channel.unary_unary("/homefeed.v1.FeedService/RecordEvents", None, RecordEventsResponse.FromString)
        [refused] = (await call(wire, metadata=tuple(bearer(app.key).items()))).refused
    assert (refused.index, "UTF-8" in refused.cause) == (1, True)
    assert [post.viewer_liked for post in await app.backend.batch_get_posts(viewer, posts)] == [True, False, True]

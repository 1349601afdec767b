"""Each bad request gets its status, and a message that begins with the field at fault."""

import re

import grpc
import pytest
from google.protobuf.message_factory import GetMessageClass
from grpc import StatusCode

import homefeed
from feed_server import limits
from homefeed.v1 import admin_pb2, feed_pb2, graph_pb2, post_pb2
from tests.serving import unique

METHODS = {
    method.name: method
    for module in (admin_pb2, feed_pb2, graph_pb2, post_pb2)
    for service in module.DESCRIPTOR.services_by_name.values()
    for method in service.methods
    if not method.server_streaming
}
ACCOUNT_FIELDS = ("viewer_id", "author_id", "account_id", "target_id")
LONG = "é" * (limits.ID_BYTES // 2) + "x"
CALLS = [
    *("GetFeed", "ExplainPost", "TracePost", "CreatePost", "GetPost", "BatchGetPosts", "UpdatePost", "DeletePost"),
    *("ListPosts", "ListReplies", "Follow", "Unfollow", "Block", "Unblock", "Mute", "Unmute", "BatchFollow"),
    *("ListFollowers", "ListFollowing"),
]
# What is wrong in every call that has the field.
ANYWHERE = {
    **dict.fromkeys(ACCOUNT_FIELDS, ("", " ", LONG, "x" * 1_000_000, "a\nb", "a\x00")),
    "post_id": (0, -1),
    "limit": (-1,),
    "cursor": ("forged", "é", "A", "=", "A" * 40, "A" * (limits.CURSOR_BYTES + 1)),
    "text": ("é" * (limits.TEXT_BYTES // 2) + "x",),
    "attributes": ("{", "nul", " ", "{} {}", "NaN", "[" * 33 + "]" * 33, f'"{"x" * limits.ATTRIBUTES_BYTES}"'),
    "audience": (99, -1),
    "context": ({"": "x"}, {"key": LONG}, dict.fromkeys(map(str, range(limits.CONTEXT_ENTRIES + 1)), "")),
}
INVALID = [
    ("GetFeed", {"order": 9}),
    ("GetFeed", {"since_id": -1}),
    ("GetFeed", {"max_id": -1}),
    ("GetFeed", {"extra_candidates": [-1]}),
    ("GetFeed", {"extra_candidates": [1] * limits.EXTRA_CANDIDATES, "extra_candidate_external_ids": ["x"]}),
    ("GetFeed", {"extra_candidate_external_ids": [""]}),
    ("RecordEvents", {"events": [{}] * (limits.BATCH + 1)}),
    ("CreatePost", {"idempotency_key": LONG}),
    ("CreatePost", {"external_id": LONG}),
    ("CreatePost", {"external_id": " "}),
    ("CreatePost", {"reply_to_post_id": -1}),
    ("CreatePost", {"reply_to_post_id": 1, "reply_to_external_id": "x"}),
    ("CreatePost", {"repost_of_post_id": 1, "reply_to_post_id": 1}),
    ("GetPost", {"post_id": 1, "post_external_id": "x"}),
    ("GetPost", {"post_external_id": LONG, "post_id": 0}),
    ("BatchGetPosts", {"post_ids": [-1]}),
    ("BatchGetPosts", {"post_ids": [1] * (limits.BATCH + 1)}),
    ("BatchGetPosts", {"post_external_ids": [""]}),
    ("BatchFollow", {"target_ids": ["x"] * (limits.BATCH + 1)}),
    ("BatchFollow", {"target_ids": ["x", ""]}),
    ("BatchFollow", {"target_ids": ["same"], "account_id": "same"}),
    *((name, {"target_id": "same", "account_id": "same"}) for name in ("Follow", "Block", "Mute", "Unfollow")),
]


@pytest.fixture(scope="module")
def call(server):
    """Makes a good request of the method, but for the given fields. Returns the status and the field that is named."""
    account, target = unique("account", "target")
    good = dict.fromkeys(ACCOUNT_FIELDS, account) | {"target_id": target}
    good["post_id"] = server.client.create_post(account).post_id

    def call(name, **fields):
        method = METHODS[name]
        usual = {field: value for field, value in good.items() if field in method.input_type.fields_by_name}
        request = GetMessageClass(method.input_type)(**usual | fields)
        try:
            channel.unary_unary(f"/{method.containing_service.full_name}/{name}")(request.SerializeToString())
        except grpc.RpcError as error:
            assert len(error.details()) < 200
            return error.code(), error.details().partition(": ")[0]
        return StatusCode.OK, ""

    with grpc.insecure_channel(server.address) as channel:
        yield call


@pytest.mark.parametrize("name", CALLS)
def test_a_field_is_checked_in_every_call_that_has_it(call, name):
    for field in ANYWHERE.keys() & METHODS[name].input_type.fields_by_name.keys():
        for value in ANYWHERE[field]:
            assert call(name, **{field: value}) == (StatusCode.INVALID_ARGUMENT, field), repr(value)[:40]


@pytest.mark.parametrize(
    ("name", "fields"), INVALID, ids=lambda value: value if isinstance(value, str) else "-".join(value)
)
def test_invalid(call, name, fields):
    assert call(name, **fields) == (StatusCode.INVALID_ARGUMENT, next(iter(fields)))


def test_what_is_exactly_at_a_limit_is_taken(call):
    [name] = unique("x" * (limits.ID_BYTES - 9))
    context = dict.fromkeys(map(str, range(limits.CONTEXT_ENTRIES)), name)
    for answer in (
        call("CreatePost", author_id=name, external_id=name, idempotency_key=name, attributes="[" * 32 + "]" * 32),
        call("UpdatePost", attributes=f'"{"[" * (limits.ATTRIBUTES_BYTES - 2)}"'),
        call("GetFeed", extra_candidates=range(limits.EXTRA_CANDIDATES), context=context),
        call("BatchGetPosts", post_ids=range(limits.BATCH)),
        call("BatchFollow", account_id=name, target_ids=[f"account-{number}" for number in range(limits.BATCH)]),
    ):
        assert answer == (StatusCode.OK, "")


def test_a_request_past_the_size_limit_is_refused(call):
    assert call("CreatePost", text="x" * limits.REQUEST_BYTES)[0] == StatusCode.RESOURCE_EXHAUSTED


def test_what_the_present_state_rules_out(server, call):
    client, (author, other, blocked, name) = server.client, unique("author", "other", "blocked", "name")
    public = client.create_post(author, external_id=name).post_id
    private = client.create_post(author, audience=homefeed.AUDIENCE_FOLLOWERS).post_id
    deleted = client.create_post(author).post_id
    client.delete_post(author, deleted)
    client.block(author, blocked)
    not_found, denied, ruled_out = StatusCode.NOT_FOUND, StatusCode.PERMISSION_DENIED, StatusCode.FAILED_PRECONDITION
    for change in ("UpdatePost", "DeletePost"):
        assert call(change, author_id=other, post_id=public) == (denied, "author_id")
        # Any other answer would tell that it exists.
        assert call(change, author_id=other, post_id=private) == (not_found, "post_id")
    for read in ("GetPost", "ListReplies", "ExplainPost"):
        for post in (private, deleted, 1):
            assert call(read, viewer_id=other, post_id=post) == (not_found, "post_id")
        assert call(read, post_id=0, post_external_id="unknown") == (not_found, "post_external_id")
    assert call("UpdatePost", author_id=author, post_id=deleted, text="x") == (not_found, "post_id")
    assert call("CreatePost", author_id=blocked, reply_to_external_id=name) == (not_found, "reply_to_external_id")
    assert call("CreatePost", author_id=author, repost_of_post_id=private) == (ruled_out, "repost_of_post_id")
    assert call("CreatePost", external_id=name) == (StatusCode.ALREADY_EXISTS, "external_id")
    assert call("Follow", account_id=blocked, target_id=author) == (ruled_out, "target_id")


def test_a_cursor_is_url_safe_signed_and_bound_to_its_viewer_and_filters(server, call):
    [viewer] = unique("viewer")
    for _ in range(2):
        server.client.create_post(viewer)
    cursor = server.client.feed_page(viewer, page_size=1).next_cursor
    assert re.fullmatch(r"[\w-]+", cursor, re.ASCII)
    good = {"viewer_id": viewer, "cursor": cursor}
    assert call("GetFeed", **good, limit=7) == (StatusCode.OK, "")
    altered = [cursor[:at] + "AB"[cursor[at] == "A"] + cursor[at + 1 :] for at in range(len(cursor))]
    for change in (
        *({"cursor": each} for each in (*altered, cursor[:-1], cursor + "A")),
        *({flag: True} for flag in ("exclude_replies", "exclude_reposts", "exclude_recommendations")),
        *({"viewer_id": "other"}, {"order": homefeed.FEED_ORDER_CHRONOLOGICAL}, {"since_id": 1}, {"max_id": 1}),
    ):
        assert call("GetFeed", **good | change) == (StatusCode.INVALID_ARGUMENT, "cursor")

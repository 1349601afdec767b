"""Routes, JSON, errors, origins and server-sent events, on a server without keys."""

import asyncio
from urllib.parse import quote

import httpx
import pytest
import pytest_asyncio

from feed_server.api.access.endpoint import Endpoint
from feed_server.api.http import responses
from feed_server.api.http.server import HttpListener
from feed_server.limits import REQUEST_BYTES
from feed_storage.errors import Conflict
from tests.guarded import events, guarded
from tests.in_process import held, replaced
from tests.serving import unique
from tests.waiting import eventually, let_the_moment_pass

pytestmark = pytest.mark.asyncio(loop_scope="module")

FRIEND = "https://app.example.com"
JSON = {"content-type": "application/json"}


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def app(tmp_path_factory):
    allowed = {"allowed_origins": f"{FRIEND}, http://localhost:5173", "allowed_hosts": "feed.internal"}
    async with guarded(tmp_path_factory.mktemp("open"), locked=False, **allowed) as app:
        yield app


def acting(account):
    return {"Homefeed-Account": quote(account, safe="")}


async def test_a_repeated_key_gives_the_same_post_and_ids_are_strings(app):
    [author] = unique("author")
    headers = acting(author) | {"Idempotency-Key": "draft"}
    first, again, other = [await app.http.post("/v1/posts", json={"text": text}, headers=headers) for text in "aab"]
    assert [each.status_code for each in (first, again, other)] == [201, 201, 409]
    [stored] = [post async for post in app.backend.list_posts(author, author)]
    assert first.json()["post"]["postId"] == again.json()["post"]["postId"] == str(stored.post_id)


async def test_any_id_can_stand_in_a_path_or_header(app):
    viewer, author, name = unique("vïewer 名", "a/b?c#d%2F+é", "posts/1")
    await app.backend.create_post(author, "text", external_id=name)
    path = f"/v1/follows/{quote(author, safe='')}"
    for verb, following in (("PUT", [author]), ("DELETE", []), ("POST", [author])):
        response = await app.http.request(verb, path, headers=acting(viewer))
        assert (response.status_code, response.content) == (204, b"")
        assert [account async for account in app.backend.list_following(viewer)] == following
    path = f"/v1/external-posts/{quote(name, safe='')}"
    assert (await app.http.patch(path, json={"text": ""}, headers=acting(author))).json()["post"]["text"] == ""


async def test_a_query_holds_enums_flags_lists_and_maps(app):
    viewer, author = unique("viewer", "author")
    ids = [str((await app.backend.create_post(author)).post_id) for _ in range(2)]
    query = "order=FEED_ORDER_CHRONOLOGICAL&peek=true&exclude_replies=false&context[device]=phone&cursor=&limit="
    page = (await app.http.get(f"/v1/feed?{query}", headers=acting(viewer))).json()
    assert (page["items"], page["nextCursor"], page["servedOrder"]) == ([], "", "FEED_ORDER_CHRONOLOGICAL")
    found = await app.http.get("/v1/posts", params={"postIds": ids, "viewerId": viewer})
    assert [post["postId"] for post in found.json()["posts"]] == ids


async def too_many_chunks():
    for _ in range(5):
        yield b" " * (REQUEST_BYTES // 4)


@pytest.mark.parametrize(
    ("route", "options", "code", "cause"),
    [
        ("GET /v1/nothing", {}, 404, "no such path"),
        ("GET /nothing", {}, 404, "no such path"),
        ("PUT /v1/feed", {}, 405, "takes GET"),
        ("POST /healthz", {}, 405, "Not Allowed"),
        ("GET /v1/posts/1", {}, 404, "post_id: no such post"),
        ("GET /v1/posts/one", {}, 400, "post_id"),
        (f"GET /v1/posts/{2**63}", {}, 400, "out of range"),
        ("PUT /v1/follows/%ff", {}, 400, "UTF-8"),
        ("GET /v1/feed?cursor=%ff", {}, 400, "UTF-8"),
        ("GET /v1/feed?limt=1", {}, 400, "limt: not a parameter"),
        ("GET /v1/feed?limit=1&limit=2", {}, 400, "once"),
        ("GET /v1/feed?peek=maybe", {}, 400, "peek"),
        ("GET /v1/feed?viewerId=other", {}, 400, "differs from what Homefeed-Account says"),
        ("GET /v1/feed/updates?sinceId=-1", {}, 400, "since_id"),
        ("POST /v1/posts", {"data": {"text": "a form"}}, 415, "application/json"),
        ("POST /v1/posts", {"json": {"txet": ""}}, 400, "txet"),
        ("POST /v1/posts", {"json": {"text": 7}}, 400, "text"),
        ("POST /v1/posts", {"json": {"audience": True}}, 400, "audience"),
        ("POST /v1/posts", {"json": []}, 400, "JSON object"),
        ("POST /v1/posts", {"content": b'{"text": "\xff"}'}, 400, "JSON object"),
        ("POST /v1/posts", {"content": b'{"text": "\\ud800"}'}, 400, "JSON object"),
        ("POST /v1/posts", {"content": b'{"a":' * 20 + b"1" + b"}" * 20}, 400, "nested"),
        ("POST /v1/posts", {"content": b'{"a":' + b"[" * 200_000}, 400, "nested"),
        ("POST /v1/follows", {"json": {"targetIds": [""] * 20_001}}, 400, "20,000 values"),
        ("POST /v1/events", {"json": {"events": [{}] * 20_001}}, 400, "events: 20,001 is over the limit"),
        ("POST /v1/events", {"json": {"events": 7}}, 400, "`events`, a list"),
        ("POST /v1/events", {"json": {"evnets": []}}, 400, "only `events`"),
        ("POST /v1/events", {"content": b'{"events":' + b"[" * 200_000}, 400, "JSON object"),
        ("PUT /v1/follows/100%", {}, 400, "percent-encoded"),
        ("POST /v1/posts", {"content": b" " * (REQUEST_BYTES + 1)}, 413, "over the limit"),
        ("POST /v1/posts", {"content": too_many_chunks()}, 413, "over the limit"),
    ],
)
async def test_a_bad_request_gets_the_standard_body_and_its_cause(app, route, options, code, cause):
    headers = acting("viewer") | (JSON if "content" in options else {})
    response = await app.http.request(*route.split(), headers=headers, **options)
    error = response.json()["error"]
    assert (response.status_code, error["code"], error.keys()) == (code, code, {"code", "status", "message"})
    assert cause in error["message"]


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "https://other.example"},
        {"origin": f"{FRIEND}.other.example"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
        {"host": "other.example", "origin": "http://other.example"},
        {"host": "127.0.0.1.other.example"},
        {"sec-fetch-site": "cross-site"},
        {"sec-fetch-site": "same-site"},
    ],
)
async def test_another_sites_page_can_neither_read_nor_write(app, headers):
    [viewer] = unique("viewer")
    for verb, path in (("GET", "/v1/feed"), ("POST", "/v1/follows/author"), ("OPTIONS", "/v1/posts")):
        response = await app.http.request(verb, path, headers=acting(viewer) | headers)
        assert (response.status_code, response.headers.get("access-control-allow-origin")) == (403, None)
    assert [account async for account in app.backend.list_following(viewer)] == []


async def test_its_own_pages_and_allowed_origins_and_hosts_get_through(app):
    for headers in ({"origin": app.url}, {"host": "localhost:1"}, {"host": "[::1]:1"}, {"host": "Feed.Internal"}):
        assert (await app.http.get("/v1/follows", headers=acting("viewer") | headers)).status_code == 200
    asking = {"origin": FRIEND, "sec-fetch-site": "cross-site"}
    preflight, refusal = (
        await app.http.options("/v1/posts", headers=asking),
        await app.http.get("/v1/x", headers=asking),
    )
    assert (preflight.status_code, refusal.status_code) == (204, 404)
    assert {"Authorization", "Idempotency-Key"} < set(preflight.headers["access-control-allow-headers"].split(", "))
    assert {each.headers["access-control-allow-origin"] for each in (preflight, refusal)} == {FRIEND}


async def test_a_reconnect_counts_from_where_the_first_stream_began(app):
    viewer, author = unique("viewer", "author")
    await app.backend.create_post(author)
    await app.backend.follow(viewer, author)

    async def first_event(**headers):
        async with app.http.stream("GET", "/v1/feed/updates", headers=acting(viewer) | headers) as stream:
            assert stream.headers["content-type"] == "text/event-stream"
            return await anext(events(stream))

    let_the_moment_pass()
    first = await first_event()
    assert first["data"] == {"newPostCount": 0}
    await app.backend.create_post(author)

    async def is_counted():
        return await first_event(**{"Last-Event-ID": first["id"]}) == first | {"data": {"newPostCount": 1}}

    await eventually(is_counted)


async def test_an_idle_stream_has_a_heartbeat(app):
    with replaced(responses, "HEARTBEAT_SECONDS", 0.01):
        async with app.http.stream("GET", "/v1/feed/updates", headers=acting("idle")) as stream:
            heard = events(stream)
            assert [list(await anext(heard)) for _ in range(3)] == [["id", "data"], [""], [""]]


async def test_stopping_ends_streams_and_lets_a_write_finish(tmp_path):
    started, stop = asyncio.Future(), asyncio.Event()

    async def run():
        async with guarded(tmp_path, locked=False) as app:
            started.set_result(app)
            await stop.wait()

    running, app = asyncio.create_task(run()), await started
    async with (
        httpx.AsyncClient(base_url=app.url, headers=acting("viewer"), timeout=None, trust_env=False) as http,
        http.stream("GET", "/v1/feed/updates") as stream,
    ):

        async def is_refused():
            try:
                await http.get("/healthz")
            except httpx.TransportError:
                return True

        with held(app.core.store.posts, "create") as waiting:
            writing = asyncio.create_task(http.post("/v1/posts"))
            await waiting.wait()
            stop.set()
            *_, last = [event async for event in events(stream)]
            await eventually(is_refused)
        assert (last["event"], last["data"]["error"]["code"], (await writing).status_code) == ("end", 503, 201)
    await running


async def test_a_taken_port_is_named_unless_it_is_shared():
    first = HttpListener(Endpoint(0, shared=True))
    HttpListener(Endpoint(first.port, shared=True)).close()
    with pytest.raises(Conflict, match=f"port {first.port} is taken.*HOMEFEED_HTTP_PORT"):
        HttpListener(Endpoint(first.port))
    first.close()

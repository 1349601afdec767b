"""The scopes of viewer tokens, and what a write shows to a caller who may not read."""

import jwt
import pytest

import homefeed
from feed_server.api.access.caller import Scope
from homefeed.v1.media_pb2 import UPLOAD_STATE_READY, Upload
from tests.guarded import SECRET, bearer
from tests.pictures import photo
from tests.serving import unique

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def client_with(app, viewer, *scopes):
    return app.client(token=(await app.backend.create_viewer_token(viewer, scopes=scopes)).token)


async def test_an_app_can_read_and_report_events_without_being_able_to_post(app):
    viewer, author = unique("viewer", "author")
    post = (await app.backend.create_post(author)).post_id
    client = await client_with(app, viewer, "read", "events")
    await client.record_event(viewer, post, homefeed.ACTION_LIKE)
    assert (await client.get_post(viewer, post)).viewer_liked
    with pytest.raises(homefeed.PermissionDenied, match="needs a token with the scope posts"):
        await client.create_post(viewer, repost_of=post)
    with pytest.raises(homefeed.PermissionDenied, match="needs a token with the scope ties"):
        await client.follow(viewer, author)


async def test_an_unknown_scope_is_refused_by_name(app):
    with pytest.raises(homefeed.InvalidArgument, match="scopes: 'write' is none of read, events, ties, posts"):
        await app.backend.create_viewer_token("viewer", scopes=["read", "write"])
    response = await app.http.post("/v1/tokens", json={"viewerId": "viewer", "scopes": [""]}, headers=bearer(app.key))
    assert (response.status_code, response.json()["error"]["message"][:10]) == (400, "scopes: ''")


@pytest.mark.parametrize(
    ("claims", "cause"),
    [
        ({"scopes": ["read", "admin"]}, "'admin' is none of"),
        ({"scopes": [["read"]]}, "is none of"),
        ({"scopes": "read"}, "as a list"),
        ({"scopes": None}, "as a list"),
        ({"scope": "read"}, "as a list in `scopes`"),
    ],
)
async def test_a_backends_own_token_with_unclear_scopes_gets_none(app, claims, cause):
    token = jwt.encode({"sub": "viewer", "aud": "homefeed", "exp": app.clock() // 1000 + 600} | claims, SECRET)
    with pytest.raises(homefeed.Unauthenticated, match=cause):
        await app.client(token=token).feed_page("viewer")


async def test_a_write_shows_no_more_than_its_caller_may_read(app):
    [account], content = unique("account"), photo((30, 40))
    await app.backend.update_account(account, display_name="A name", protected=True)
    created = await app.backend.create_upload(account, "image/jpeg", len(content))
    (await app.http.put(created.upload_url, content=content)).raise_for_status()
    upload = (await app.backend.finish_upload(account, created.upload.upload_id)).upload_id
    post = await app.backend.create_post(account, "text", media=[homefeed.NewMedia(upload_id=upload)])

    with_key = app.client(api_key=await app.new_key("write-only", Scope.WRITE))
    avatar = "https://example.com/avatar.png"
    assert await with_key.update_account(account, avatar_url=avatar) == homefeed.Profile(avatar_url=avatar)
    for client in (with_key, await client_with(app, account, "posts")):
        assert await client.finish_upload(account, upload) == Upload(upload_id=upload, state=UPLOAD_STATE_READY)
        assert (await client.update_post(account, post.post_id)).text == ""
    reader = await client_with(app, account, "posts", "read")
    assert (await reader.finish_upload(account, upload)).size_bytes == len(content)
    assert (await reader.update_post(account, post.post_id)).text == "text"

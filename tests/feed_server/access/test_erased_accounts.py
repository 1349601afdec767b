"""Nothing that was given to an erased account works for a new account with its ID."""

from functools import partial

import jwt
import pytest
from msgspec import msgpack

import homefeed
from feed_server.community.accounts.recently_erased import KEPT, RecentlyErased
from feed_storage.records.clock import MINUTE, SECOND
from tests.feed_server.accounts.test_erasure import hurried
from tests.guarded import SECRET, bearer, events, guarded
from tests.in_process import replaced
from tests.pictures import photo

ID = "used-twice"


@pytest.fixture
async def app(tmp_path, monkeypatch):
    monkeypatch.setattr("feed_server.workers.erasure.eraser.POLL_SECONDS", 0.02)
    # As on a server that has stalled, and must not go by the list that it last read.
    monkeypatch.setattr("feed_server.community.accounts.recently_erased.REFRESH_SECONDS", 3600)
    async with guarded(tmp_path) as app:
        yield app


def signed(app, seconds=600, **claims):
    return jwt.encode({"sub": ID, "aud": "homefeed", "exp": app.clock() // SECOND + seconds} | claims, SECRET)


async def erase(app):
    async def has_finished(erasure):
        return (await app.backend.get_erasure(erasure)).finished

    await hurried(app.core, app.clock, partial(has_finished, await app.backend.delete_account(ID)))


async def statuses(app, *tokens):
    return [(await app.http.get("/v1/account", headers=bearer(token))).status_code for token in tokens]


async def test_old_tokens_and_their_streams_end_and_new_ones_work_at_once(app):
    now, other = app.clock(), await app.token("other")
    old = [await app.token(ID), signed(app, iat=now // SECOND), signed(app), signed(app, 3600), signed(app, iat=now)]
    assert await statuses(app, *old) == [200] * 5
    async with app.http.stream("GET", "/v1/feed/updates", headers=bearer(old[0])) as stream:
        await erase(app)
        await app.backend.create_post(ID)
        assert await statuses(app, *old) == [401] * 5
        *_, last = [event async for event in events(stream)]
        assert (last["event"], last["data"]["error"]["code"]) == ("end", 401)
    with pytest.raises(homefeed.Unauthenticated, match="account was deleted"):
        await app.client(token=old[0]).create_post(ID)

    new = [await app.token(ID), signed(app, iat=app.clock() // SECOND), signed(app, 3600)]
    assert await statuses(app, other, *new) == [200] * 4
    await erase(app)
    assert await statuses(app, *new, await app.token(ID)) == [401, 401, 401, 200]


async def test_a_token_costs_no_read_of_the_list(app):
    await erase(app)
    token, documents, read = await app.token(ID), app.core.store.documents, []
    app.clock.frozen, get = app.clock(), documents.get
    assert await statuses(app, token) == [200]
    with replaced(documents, "get", lambda name: read.append(name) or get(name)):
        assert await statuses(app, *[token] * 5) == [200] * 5
    assert not [name for name in read if name.startswith("erasures/recent")]


async def test_the_digest_is_kept_only_while_a_token_can_last(app):
    too_long = signed(app, 2 * KEPT // SECOND, iat=app.clock() // SECOND)
    await erase(app)
    erased = RecentlyErased(app.core.store, app.clock)
    for minutes, is_kept in ((61, True), (5, False)):
        app.clock.ahead += minutes * MINUTE
        await erased.forget_old()
        await erased.refresh()
        assert bool(erased.released(ID)) == is_kept
    app.clock.ahead += 30 * MINUTE
    assert await statuses(app, too_long, signed(app)) == [401, 200]


async def test_old_cursors_and_uploads_are_not_the_new_accounts(app):
    backend, content = app.backend, photo((30, 40))
    await backend.follow(ID, "author")
    for _ in range(2):
        await backend.create_post(ID)
    cursor = (await backend.feed_page(ID, page_size=1)).next_cursor
    created = await backend.create_upload(ID, "image/jpeg", len(content))
    await erase(app)
    await backend.create_post(ID)
    with pytest.raises(homefeed.InvalidArgument, match=r"cursor: .* erased"):
        await backend.feed_page(ID, page_size=1, cursor=cursor)
    assert (await app.http.put(created.upload_url, content=content)).is_client_error
    with pytest.raises(homefeed.NotFound):
        await backend.finish_upload(ID, created.upload.upload_id)


async def test_a_round_that_an_older_release_left_unfinished_begins_again_and_ends_tokens(app):
    token, account = await app.token(ID), (await app.core.caches.accounts.intern([ID]))[ID]
    # As 0.1.0 stores it in the middle of scanning Redis, at a step that has another meaning in today's plan.
    left = {"number": 1, "accounts": [account], "history": 0, "step": 11, "after": "0 7", "holder": ""}
    await app.core.store.documents.swap("erasures/round", None, msgpack.encode(left | {"until": app.clock() + MINUTE}))
    await erase(app)
    assert await statuses(app, token) == [401]

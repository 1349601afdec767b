"""The rules by which a copy keeps in step with an app's own database."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

import homefeed
from feed_server.workers.erasure.eraser import PAUSE
from feed_tools.importing.importer import Importer
from feed_tools.importing.report import Outcome
from homefeed import ACTION_LIKE, AUDIENCE_FOLLOWERS, AUDIENCE_FRIENDS, AUDIENCE_PUBLIC, Event
from tests.guarded import guarded
from tests.in_process import held, replaced
from tests.waiting import eventually

JUNE = datetime(2025, 6, 1, tzinfo=UTC)
HEADER = "post_id,author_id,created_at,text,audience,updated_at"


async def load(app, folder, *rows, header=HEADER, **others):
    """Imports these rows of posts, and returns what became of them."""
    paths = {kind: folder / f"{kind}.csv" for kind in ("posts", *others)}
    for kind, text in {"posts": "\n".join([header, *rows]), **others}.items():
        paths[kind].write_text(text)
    core = app.core
    report = await Importer(core.store, core.history, core.committer, core.clock, 99, folder / "importing").run(paths)
    assert report.loaded, report.first_bad_rows
    return +report.outcomes["posts"]


async def texts(client, viewer, *names):
    return [post.text for post in await client.batch_get_posts(viewer, names)]


def minutes_ago(minutes):
    return datetime.now(UTC) - timedelta(minutes=minutes)


async def test_the_highest_version_wins_and_may_undelete(app_on_each_store):
    client = app_on_each_store.client
    first = await client.put_post("1", 5, "author", "five", create_time=JUNE)
    assert (first.applied, first.post.create_time.ToDatetime(UTC)) == (True, JUNE)
    for version in (4, 5):
        stale = await client.put_post("1", version, "author", "stale", create_time=JUNE)
        assert (stale.applied, stale.post) == (False, first.post)
    await client.record_event("fan", "1", ACTION_LIKE)
    assert (await client.put_post("1", 5, "author", deleted=True)).applied
    assert await texts(client, "fan", "1") == []
    back = (await client.put_post("1", 2**63 - 1, "author", "back")).post
    assert (back.post_id, back.text, back.like_count) == (first.post.post_id, "back", 1)
    await client.update_post("author", "1", text="edited")
    assert await texts(client, "fan", "1") == ["edited"]
    await client.delete_post("author", "1")
    assert await texts(client, "fan", "1") == []
    with pytest.raises(homefeed.AlreadyExists, match="another author"):
        await client.put_post("1", 1, "other")


async def test_a_post_keeps_its_own_place_in_the_feed_and_still_reaches_a_poll(app_on_each_store):
    app, client = app_on_each_store, app_on_each_store.client
    await client.update_account("group", kind=homefeed.ACCOUNT_KIND_GROUP)
    await client.batch_follow("viewer", ["author", "group"])
    shared = await client.put_post("shared", 1, "stranger", create_time=JUNE)
    [newest] = await app.delivered(await app.post("author"))
    since_id = (await client.feed_page("viewer", peek=True)).next_since_id
    late = [
        (await client.put_post("own", 1, "author", create_time=minutes_ago(1))).post.post_id,
        (await client.put_post("placed", 1, "stranger", create_time=minutes_ago(2), place_id="group")).post.post_id,
        shared.post.post_id,
    ]
    await client.put_post("repost", 1, "author", create_time=minutes_ago(3), repost_of="shared")
    old = (await client.put_post("history", 1, "author", create_time=JUNE - timedelta(1))).post.post_id

    async def has_polled():
        return sorted(await app.feed("viewer", since_id=since_id)) == sorted(late)

    await eventually(has_polled)
    assert sorted(await app.feed("viewer", since_id=since_id, exclude_reposts=True)) == sorted(late[:2])
    for options in ({}, {"since_id": 1}):
        assert await app.newest_first("viewer", page_size=1, **options) == [newest, *late, old]
    assert [post.external_id async for post in client.list_posts("viewer", "author")] == [
        "",
        "own",
        "repost",
        "history",
    ]
    await client.put_post("repost", 2, "author", deleted=True)
    assert sorted(await app.feed("viewer", since_id=since_id)) == sorted(late[:2])


async def test_a_place_is_closed_until_the_app_describes_it(app):
    await app.client.put_post("1", 1, "author", "hello", place_id="group")
    assert await texts(app.client, "stranger", "1") == []
    await app.client.update_account("group", kind=homefeed.ACCOUNT_KIND_GROUP)
    assert await texts(app.client, "stranger", "1") == ["hello"]


@pytest.mark.parametrize("arrival", ["import", "create", "put"])
async def test_a_delete_or_narrowing_that_overtakes_its_post_is_remembered(app_on_each_store, tmp_path, arrival):
    app, client = app_on_each_store, app_on_each_store.client
    await client.delete_post("author", "deleted")
    await client.delete_post("someone else", "kept")
    with pytest.raises(homefeed.NotFound):
        await client.update_post("author", "narrowed", audience=AUDIENCE_FOLLOWERS)
    await client.put_post("reply", 1, "other", "reply", reply_to="deleted")
    names = "deleted", "narrowed", "kept"
    for _ in range(2):
        if arrival == "import":
            await load(app, tmp_path, *(f"{name},author,2025-06-01,{name},public,2025-06-02" for name in names))
        for name in names * (arrival == "put"):
            await client.put_post(name, 1, "author", name, create_time=JUNE)
        if arrival == "create":
            with pytest.raises(homefeed.AlreadyExists, match="deleted"):
                await client.create_post("author", "deleted", external_id="deleted", idempotency_key="deleted")
            for name in names[1:]:
                await client.create_post("author", name, external_id=name, idempotency_key=name)
        assert await texts(client, "stranger", *names, "reply") == ["kept", "reply"]
        assert await texts(client, "author", *names) == ["narrowed", "kept"]


@pytest.mark.parametrize("call", ["delete", "put"])
async def test_an_import_does_not_publish_what_is_deleted_while_it_plans(app_on_each_store, tmp_path, call):
    app, client = app_on_each_store, app_on_each_store.client
    with held(app.core.store.imports, "highest_ids") as planning:
        loading = asyncio.create_task(load(app, tmp_path, "1,author,2025-06-01,secret,public,"))
        await planning.wait()
        await (
            client.delete_post("author", "1") if call == "delete" else client.put_post("1", 2, "author", deleted=True)
        )
    assert await loading == {Outcome.DIFFERS: 1}
    assert await texts(client, "author", "1") == []


async def test_a_repeat_finishes_a_put_that_was_cut_short(app_on_each_store):
    app, client = app_on_each_store, app_on_each_store.client
    for name, parent in (("3", "2"), ("2", "1")):
        assert not (await client.put_post(name, 1, "author", name, reply_to=parent)).HasField("post")
    create = app.core.store.posts.create

    async def fail_at_the_last(post, *arguments):
        assert post.external_id != "3"
        return await create(post, *arguments)

    with replaced(app.core.store.posts, "create", fail_at_the_last), pytest.raises(homefeed.HomefeedError):
        await client.put_post("1", 1, "author", "1")
    await client.put_post("1", 1, "author", "1")
    assert await texts(client, "viewer", *"123") == list("123")


async def test_an_import_applies_only_what_is_later_and_reports_the_rest(app, tmp_path):
    client, row = app.client, "1,author,2025-06-01,{},{},{}".format
    assert await load(app, tmp_path, row("one", "friends", "2025-06-02")) == {Outcome.ADDED: 1}
    assert await load(app, tmp_path, row("two", "public", "")) == {Outcome.DIFFERS: 1}
    assert await texts(client, "stranger", "1") == []
    assert await load(app, tmp_path, row("two", "public", "2025-06-03")) == {Outcome.UPDATED: 1}
    assert await load(app, tmp_path, row("one", "friends", "2025-06-02")) == {Outcome.DIFFERS: 1}
    assert await texts(client, "stranger", "1") == ["two"]
    await client.update_post("author", "1", text="three")
    assert await load(app, tmp_path, row("three", "friends", "2025-06-04")) == {Outcome.NARROWED: 1}
    await client.update_post("author", "1", audience=AUDIENCE_PUBLIC)
    for updated in ("", "2025-06-04"):
        assert await load(app, tmp_path, row("three", "friends", updated)) == {Outcome.DIFFERS: 1}
    assert await texts(client, "stranger", "1") == ["three"]


async def test_an_import_leaves_alone_what_its_file_has_no_column_for(app, tmp_path):
    header = "post_id,author_id,created_at,text,audience,attributes,media,place_id"
    await load(app, tmp_path, "1,author,2025-06-01,text,friends,1,https://example.org/1.jpg,group", header=header)
    before = await app.client.get_post("author", "1")
    few = "post_id,author_id,created_at,updated_at"
    assert await load(app, tmp_path, "1,author,2025-06-01,2025-06-02", header=few) == {Outcome.KNOWN: 1}
    assert await app.client.get_post("author", "1") == before
    await load(app, tmp_path, "1,author,2025-06-01,,,,,,2025-06-03", header=f"{header},updated_at")
    post = await app.client.get_post("author", "1")
    assert (post.text, post.audience, post.attributes, len(post.media), post.place_id) == (
        "",
        AUDIENCE_FRIENDS,
        "",
        0,
        "",
    )


async def test_nothing_of_an_erased_account_comes_back(app, tmp_path):
    client, files = app.client, {"events": "viewer_id,post_id,action,created_at\nleaver,stays,like,2025-06-02"}
    rows = [f"{name},leaver,2025-06-01,secret,public," for name in ("deleted", "live")] + ["stays,other,2025-06-01,,,"]
    await load(app, tmp_path, *rows, **files)
    await client.delete_post("leaver", "deleted")
    await client.put_post("waiting", 1, "leaver", "secret", reply_to="parent")
    erasure = await client.delete_account("leaver")

    async def is_erased():
        app.clock.ahead += PAUSE // 10
        return (await client.get_erasure(erasure)).finished

    await eventually(is_erased, every=0.05)
    outcomes = await load(app, tmp_path, *rows, "unmet,leaver,2025-06-01,secret,public,", **files)
    assert outcomes == {Outcome.ERASED: 3, Outcome.KNOWN: 1}
    assert not await app.core.store.accounts.numbers(["leaver"]) and not await app.core.store.copies.get(["waiting"])
    assert not (await client.put_post("live", 9, "leaver", "secret")).applied
    assert not (await client.put_post("unmet", 9, "leaver", "secret", create_time=JUNE)).applied
    await client.put_post("parent", 1, "other")
    assert await texts(client, "other", "deleted", "live", "unmet", "waiting") == []
    assert (await client.get_post("other", "stays")).like_count == 0
    assert (await client.create_post("leaver", "a new account", external_id="live")).text == "a new account"


async def test_a_backends_copy_of_what_happened_is_kept_and_a_tokens_write_is_not(tmp_path):
    async with guarded(tmp_path) as app:
        backend, token = app.backend, app.client(token=await app.token("viewer"))
        for author in ("muted", "blocker"):
            await backend.put_post(author, 1, author, create_time=JUNE)
        await backend.mute("viewer", "muted")
        await backend.block("blocker", "viewer")
        like = {"viewer_id": "viewer", "action": ACTION_LIKE}
        events = [
            Event(post_external_id="muted", **like),
            Event(post_external_id="blocker", **like),
            Event(post_external_id="blocker", event_time=JUNE, **like),
            Event(post_external_id="unknown", event_time=JUNE, **like),
        ]
        assert [refusal.index for refusal in await token.record_events(events)] == [0, 1, 2, 3]
        assert [refusal.index for refusal in await backend.record_events(events)] == [1, 3]
        with pytest.raises(homefeed.NotFound):
            await token.create_post("viewer", reply_to="muted")
        await backend.create_post("viewer", reply_to="muted")
        await backend.suspend_account("viewer")
        await backend.put_post("reply", 1, "viewer", reply_to="blocker")
        for post in await backend.batch_get_posts("other", ["muted", "blocker"]):
            assert (post.like_count, post.reply_count) == (1, 1)

        with pytest.raises(homefeed.NotFound):
            await token.delete_post("viewer", "later")
        await backend.reinstate_account("viewer")
        await backend.put_post("later", 1, "viewer", "stays", audience=AUDIENCE_FOLLOWERS)
        assert await texts(backend, "viewer", "later") == ["stays"]
        with pytest.raises(homefeed.FailedPrecondition):
            await app.client(token=await app.token("stranger")).follow("stranger", "viewer")


@pytest.mark.parametrize("kind", ["post", "repost"])
async def test_a_key_whose_post_was_deleted_is_refused_and_makes_nothing(app, kind):
    options = {"idempotency_key": "key", "repost_of": (await app.post("other"))[0] if kind == "repost" else None}
    [post] = await app.post("author", **options)
    await app.client.delete_post("author", post)
    with pytest.raises(homefeed.AlreadyExists, match="use a new key"):
        await app.post("author", **options)
    assert [post async for post in app.client.list_posts("author", "author")] == []


async def test_a_version_is_put_at_its_posts_own_path(tmp_path):
    async with guarded(tmp_path, locked=False) as app:
        version = {"version": "1", "authorId": "author", "text": "hello"}
        put = (await app.http.put("/v1/external-posts/a%2Fb", json=version)).json()
        assert (put["applied"], put["post"]["externalId"]) == (True, "a/b")
        assert (await app.http.get("/v1/external-posts/a%2Fb?viewerId=author")).json()["post"] == put["post"]

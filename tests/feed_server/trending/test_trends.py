import asyncio

import pytest

import homefeed
from feed_server.workers.trending.barred import BarredHashtags
from feed_server.workers.trending.counting import TrendCounter
from tests.in_process import replaced, running
from tests.waiting import eventually

REMOVALS = {
    "block": lambda client, author, post: client.block("viewer", author),
    "blockedby": lambda client, author, post: client.block(author, "viewer"),
    "mute": lambda client, author, post: client.mute("viewer", author),
    "delete": lambda client, author, post: client.delete_post(author, post),
    "narrow": lambda client, author, post: client.update_post(author, post, audience=homefeed.AUDIENCE_FOLLOWERS),
    "friends": lambda client, author, post: client.update_post(author, post, audience=homefeed.AUDIENCE_FRIENDS),
    "takedown": lambda client, author, post: client.take_down_post(post),
    "suspend": lambda client, author, post: client.suspend_account(author),
    "protect": lambda client, author, post: client.update_account(author, protected=True),
    "leave": lambda client, author, post: client.delete_account(author),
    "close": lambda client, author, post: client.update_account(f"{author}-group", protected=True),
    "hide": lambda client, author, post: client.record_event("viewer", post, homefeed.ACTION_HIDE),
}


@pytest.fixture
async def app(tmp_path, monkeypatch):
    monkeypatch.setattr("feed_server.app.upkeep.TRENDS_SECONDS", 0.02)
    async with running(tmp_path) as app:
        yield app


async def trends(app):
    found = await app.client.get_trending("viewer")
    return {tag.hashtag: tag.accounts for tag in found.hashtags}, {post.post_id for post in found.posts}


async def shows(app, tags, posts=()):
    async def is_so():
        return await trends(app) == (tags, set(posts))

    await eventually(is_so)


def worker_stopped():
    """Leaves the last publication in place, so that only the reader can get an answer right."""
    return replaced(TrendCounter, "publish", lambda _: asyncio.sleep(0))


async def for_each(accounts, call, *arguments, **options):
    return await asyncio.gather(*(call(account, *arguments, **options) for account in accounts))


def named(prefix, count):
    return [f"{prefix}-{number}" for number in range(count)]


async def test_gone_means_gone_from_trending(app):
    client, posts = app.client, {}
    for name in (*REMOVALS, "stays"):
        await client.follow("viewer", name)
        await client.update_account(f"{name}-group", kind=homefeed.ACCOUNT_KIND_GROUP)
        [posts[name]] = await app.post(name, text=f"#{name}", place_id=f"{name}-group")
        for other in ("one", "two"):
            await app.post(other, text=f"#{name}")
        for fan in ("one", "two", "three"):
            await client.record_event(fan, posts[name], homefeed.ACTION_LIKE)
    await shows(app, dict.fromkeys(posts, 3), posts.values())
    with worker_stopped():
        for name, remove in REMOVALS.items():
            await remove(client, name, posts[name])
        assert await trends(app) == ({"stays": 3}, {posts["stays"]})


async def test_only_public_posts_of_different_accounts_count_and_a_flush_loses_nothing(app):
    [own, *_] = await app.post("loud", 5, text="#loud")
    await app.post("loud", 5, reply_to=own)
    for author in ("one", "two", "three"):
        await app.client.follow("viewer", author)
        await app.post(author, text="#quiet", audience=homefeed.AUDIENCE_FOLLOWERS)
    for author, text in (("one", "#ΚΑΦΕΣ"), ("two", "#καφες"), ("three", "#Καφες")):
        await app.post(author, text=text)

    async def has_trend():
        return (found := await trends(app))[0] and found

    assert await eventually(has_trend) == ({"Καφες": 3}, set())
    await app.core.redis.call("FLUSHALL")
    assert await eventually(has_trend) == ({"Καφες": 3}, set())


async def test_replies_in_a_closed_group_count_only_while_it_is_open(app):
    client, members = app.client, named("member", 30)
    await client.update_account("club", kind=homefeed.ACCOUNT_KIND_GROUP, protected=True)
    await for_each([*members, "viewer"], client.follow, "club")
    [root] = await app.post(members[0], place_id="club")
    await for_each(named("honest", 3), client.create_post, "#shared #real")
    await for_each(members, client.create_post, "#shared #inside", reply_to=root)
    await for_each(named("last", 3), client.create_post, "#last")
    closed = {"shared": 3, "real": 3, "last": 3}
    await shows(app, closed)
    await client.update_account("club", protected=False)
    await shows(app, closed | {"shared": 33, "inside": 30}, [root])
    await client.update_account("club", protected=True)
    await shows(app, closed)


@pytest.mark.parametrize("standing", ["suspended", "protected"])
async def test_a_ring_counts_for_nothing_at_once_and_again_when_it_is_back(app, standing):
    client, ring, honest = app.client, named("ring", 60), named("honest", 3)
    [real], [pushed] = await app.post("writer"), await app.post("customer")
    await for_each(honest, client.create_post, "#shared #real")
    await for_each(honest, client.record_event, real, homefeed.ACTION_LIKE)
    # More hashtags than a list can show.
    for batch in range(6):
        await for_each(ring, client.create_post, " ".join(f"#push{batch}{tag}" for tag in range(9)) + " #shared")
    await for_each(ring, client.record_event, pushed, homefeed.ACTION_LIKE)

    async def is_pushed():
        tags, posts = await trends(app)
        return sorted(tags.values()) == [60] * 19 + [63] and posts == {real, pushed}

    async def set_standing(account, is_out):
        if standing == "protected":
            return await client.update_account(account, protected=is_out)
        return await (client.suspend_account if is_out else client.reinstate_account)(account)

    await eventually(is_pushed)
    with worker_stopped():
        await for_each(ring, set_standing, True)
        assert await trends(app) == ({"shared": 3, "real": 3}, {real})
    await for_each(named("last", 3), client.create_post, "#last")
    await shows(app, {"shared": 3, "real": 3, "last": 3}, [real])
    await for_each(ring, set_standing, False)
    await eventually(is_pushed)


async def test_the_worker_takes_back_uses_that_are_too_old_for_a_reader_to_check(app, monkeypatch):
    monkeypatch.setattr("feed_server.workers.trending.publishing._USES_OF_A_TREND", 4)
    monkeypatch.setattr("feed_server.workers.trending.publishing._USES_OF_A_LIST", 4)
    ring = named("ring", 9)
    await for_each(ring, app.client.create_post, "#shared #pushed")
    await for_each(named("honest", 4), app.client.create_post, "#shared")
    await shows(app, {"shared": 13})
    await for_each(ring, app.client.suspend_account)
    await shows(app, {"shared": 4})


async def test_an_engagement_that_is_undone_or_made_private_counts_for_nothing(app):
    client, posts = app.client, {}
    undoings = {
        "unlike": lambda post, _: client.record_event("fan", post, homefeed.ACTION_UNLIKE),
        "reply": lambda _, own: client.delete_post("fan", own),
        "narrowed": lambda _, own: client.update_post("fan", own, audience=homefeed.AUDIENCE_FOLLOWERS),
        "taken down": lambda _, own: client.take_down_post(own),
        "repost": lambda _, own: client.delete_post("fan", own),
    }
    for name in undoings:
        [post], own = await app.post(name), None
        if name == "unlike":
            await client.record_event("fan", post, homefeed.ACTION_LIKE)
        else:
            [own] = await app.post("fan", **{"repost_of" if name == "repost" else "reply_to": post})
        await for_each(["one", "two"], client.record_event, post, homefeed.ACTION_LIKE)
        posts[name] = post, own
    await shows(app, {}, trending := {post for post, _ in posts.values()})
    with worker_stopped():
        for name, undo in undoings.items():
            await undo(*posts[name])
            trending.remove(posts[name][0])
            assert await trends(app) == ({}, trending), name


async def test_a_hashtag_that_an_edit_removes_counts_for_nothing(app):
    posts = await for_each(named("author", 4), app.client.create_post, "#tag")
    await shows(app, {"tag": 4})
    with worker_stopped():
        await app.client.update_post("author-0", posts[0].post_id, text="nothing")
        assert await trends(app) == ({"tag": 3}, set())


async def test_the_callers_tags_and_those_that_an_edit_adds_count_unless_they_are_muted(app):
    client = app.client
    for author in named("author", 3):
        await client.put_post(author, 1, author, "#old", tags=["given"])
    await shows(app, {"old": 3, "given": 3})
    await client.update_post("author-0", "author-0", text="#izmir")
    await client.update_post("author-1", "author-1", text="", tags=["given", "İZMİR"])
    await client.put_post("author-2", 2, "author-2", "#izmir", tags=["given"])
    await shows(app, {"izmir": 3, "given": 3})
    await client.mute_word("viewer", "izmir")
    assert await trends(app) == ({}, set())


async def test_a_bar_and_its_lifting_are_in_force_when_they_return(app):
    client = app.client
    await for_each(named("author", 3), client.create_post, "#Straße #other")
    await shows(app, {"Straße": 3, "other": 3})
    # As another server would, which shares only the store with this one.
    await BarredHashtags(app.core.store.documents).bar("＃STRASSE")
    assert (await trends(app))[0] == {"other": 3}
    await client.bar_hashtag("other")
    assert (await trends(app))[0] == {}
    assert await client.list_barred_hashtags() == ["other", "strasse"]
    with worker_stopped():
        await client.unbar_hashtag("#straße")
        assert (await trends(app))[0] == {"Straße": 3}
    for bad in ("", "#", "a\0", "a" * 101):
        with pytest.raises(homefeed.InvalidArgument, match="hashtag: a tag must have"):
            await client.bar_hashtag(bad)

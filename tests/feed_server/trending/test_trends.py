import pytest

import homefeed
from tests.in_process import running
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
    "close": lambda client, author, post: client.update_account(f"{author}-group", protected=True),
    "hide": lambda client, author, post: client.record_event("viewer", post, homefeed.ACTION_HIDE),
}


@pytest.fixture
async def app(tmp_path, monkeypatch):
    monkeypatch.setattr("feed_server.app.foresight.TRENDS_SECONDS", 0.02)
    async with running(tmp_path) as app:
        yield app


async def trends(app):
    found = await app.client.get_trending("viewer")
    return {tag.hashtag: tag.accounts for tag in found.hashtags}, {post.post_id for post in found.posts}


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

    async def all_trend():
        return await trends(app) == (dict.fromkeys(posts, 3), set(posts.values()))

    await eventually(all_trend)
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

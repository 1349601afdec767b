"""The popular and the newest posts follow the same rule as trends."""

import asyncio
from types import SimpleNamespace

import pytest

import homefeed
from candidates.sources.popular import NewestPosts, popular
from feed_storage.records.post_lists import PUBLIC_POSTS, list_number
from tests.in_process import running

RING = [f"ring-{number}" for number in range(12)]


@pytest.fixture
async def app(tmp_path, monkeypatch):
    for name, size in {"_ENGAGEMENTS": 8, "_POPULAR": 2, "_NEWEST": 2}.items():
        monkeypatch.setattr(f"candidates.sources.popular.{name}", size)
    async with running(tmp_path) as app:
        yield app


def newest(caches, tasks, seconds):
    return NewestPosts(caches, tasks, seconds).source(lambda query: [PUBLIC_POSTS])


async def listed(app, make_source):
    source, redis = make_source(app.core.caches, app.core.tasks, seconds=1), app.core.redis
    await redis.delete([redis.keys.popular % number for number in (source.reason, list_number(PUBLIC_POSTS))])
    return (await source.fetch(SimpleNamespace(query=None))).post.tolist()


async def like(app, accounts, posts, action=homefeed.ACTION_LIKE):
    await asyncio.gather(*(app.client.record_event(account, post, action) for account in accounts for post in posts))


@pytest.mark.parametrize("removal", ["suspend", "protect", "unlike", "take down", "close"])
async def test_engagements_that_do_not_count_push_out_no_popular_post(app, removal):
    client = app.client
    await client.update_account("club", kind=homefeed.ACCOUNT_KIND_GROUP)
    honest, pushed = await app.post("writer", 2), await app.post("customer", 3, place_id="club")
    await like(app, ["one", "two"], honest)
    await like(app, RING, pushed)
    assert set(await listed(app, popular)) < set(pushed)
    removals = {
        "suspend": lambda: asyncio.gather(*map(client.suspend_account, RING)),
        "protect": lambda: asyncio.gather(*(client.update_account(account, protected=True) for account in RING)),
        "unlike": lambda: like(app, RING, pushed, homefeed.ACTION_UNLIKE),
        "take down": lambda: asyncio.gather(*map(client.take_down_post, pushed)),
        "close": lambda: client.update_account("club", protected=True),
    }
    await removals[removal]()
    assert await listed(app, popular) == honest


async def test_only_public_replies_by_others_make_a_post_popular(app):
    private, own, public = await app.post("writer", 3)
    await app.post("one", reply_to=private, audience=homefeed.AUDIENCE_FOLLOWERS)
    await app.post("writer", reply_to=own)
    await app.post("one", reply_to=public)
    assert await listed(app, popular) == [public]


async def test_posts_that_a_stranger_may_not_see_push_out_no_newest_post(app):
    honest, flood = await app.post("writer", 2), await app.post("flooder", 9)
    await app.client.update_account("private", protected=True)
    await app.post("private", 9)
    await app.client.suspend_account("flooder")
    assert await listed(app, newest) == honest
    await app.client.reinstate_account("flooder")
    assert await listed(app, newest) == flood[:2]

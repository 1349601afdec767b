"""Fresh: a post reaches its followers soon or responses say so, and posting never waits for that."""

import asyncio
from contextlib import ExitStack

import pytest

import homefeed
from feed_storage.records.clock import HOUR, SECOND
from homefeed.v1.feed_pb2 import DEGRADATION_DELIVERY_DELAYED
from ranker.serving.local import LocalRanker
from tests.in_process import MovableClock, held, ids, replaced, running
from tests.waiting import eventually


async def test_fresh_for_the_author_and_a_new_follower_while_fan_out_stands_still(app):
    await app.client.follow("old-follower", "author")
    await app.client.follow("new-follower", "other")
    await app.delivered(await app.post("stranger", audience=homefeed.AUDIENCE_FOLLOWERS))
    assert await app.feed("old-follower") == await app.feed("new-follower") == []
    with held(app.core.store.ties, "followers"):
        posts = await app.post("author", audience=homefeed.AUDIENCE_FOLLOWERS)
        await app.client.follow("new-follower", "author")
        for viewer in ("author", "new-follower"):
            assert await app.feed(viewer) == await app.newest_first(viewer) == posts
        assert await app.feed("old-follower") == []

        app.clock.ahead = 6 * SECOND

        async def delayed():
            [page] = await app.pages("old-follower")
            return DEGRADATION_DELIVERY_DELAYED in page.degradations and page

        since_id = (await eventually(delayed)).next_since_id
    # The follow has waited as long as the post, and is finished apart from it.
    await app.delivered(await app.post("stranger", audience=homefeed.AUDIENCE_FOLLOWERS))
    [page] = await app.pages("old-follower", since_id=since_id)
    assert (ids(page), list(page.degradations)) == (posts, [])


async def test_fresh_or_says_so_though_delivery_catches_up_while_the_page_is_made(app):
    await app.client.follow("viewer", "author")
    await app.delivered(await app.post("stranger", audience=homefeed.AUDIENCE_FOLLOWERS))
    assert await app.feed("viewer") == []
    with ExitStack() as stalled, held(LocalRanker, "rank") as is_ranking:
        stalled.enter_context(held(app.core.store.ties, "followers"))
        posts = await app.post("author", audience=homefeed.AUDIENCE_FOLLOWERS)
        app.clock.ahead = 6 * SECOND
        assert app.core.progress.is_delayed
        asking = asyncio.create_task(app.client.feed_page("viewer"))
        await is_ranking.wait()
        stalled.close()
        await app.delivered(posts)
        await eventually(lambda: not app.core.progress.is_delayed)
    page = await asking
    assert (ids(page), list(page.degradations)) == ([], [DEGRADATION_DELIVERY_DELAYED])


async def test_fresh_polling_waits_for_a_write_that_commits_after_a_later_one(app):
    await app.client.batch_follow("viewer", ["slow", "quick"])
    create, quick, since_ids = app.core.store.posts.create, [], []

    async def overtaken(post, *rest):
        if post.author_id == "slow":
            quick.extend(await app.post("quick"))
            for _ in range(2):
                with held(app.core.store.outbox, "versions") as refreshing:
                    await refreshing.wait()
            since_ids.append((await app.pages("viewer", since_id=1))[0].next_since_id)
        return await create(post, *rest)

    with replaced(app.core.store.posts, "create", overtaken):
        slow = await app.post("slow")
    assert since_ids < slow < quick
    assert await app.delivered(quick + slow) == await app.feed("viewer", since_id=since_ids[0])


async def test_fresh_when_the_clock_steps_back_no_id_repeats_and_no_age_is_negative(app):
    posts = await app.post("author", 3)
    app.clock.ahead = -300
    posts = await app.delivered(await app.post("author", 3) + posts)
    assert posts == sorted(set(posts), reverse=True)
    app.clock.ahead = -HOUR
    with pytest.raises(homefeed.Unavailable, match="clock"):
        await app.post("author")
    assert await app.newest_first("author", page_size=2) == posts

    rank, ages = LocalRanker.rank, []

    async def watched(*arguments, **options):
        ranking = await rank(*arguments, **options)
        ages.extend(ranking.features[:, ranking.feature_names.index("request__post_age_seconds")])
        return ranking

    with replaced(LocalRanker, "rank", watched):
        assert sorted(await app.feed("author"), reverse=True) == posts
    assert ages == [0] * 6


async def test_fresh_on_a_server_whose_clock_is_behind_the_writers(tmp_path):
    async with running(tmp_path) as app:
        [post] = await app.post("author")
        await app.post("viewer", repost_of=post)
    async with running(tmp_path, MovableClock(-HOUR)) as app:
        assert await app.newest_first("author") == [post]
        [page] = await app.pages("viewer")
        assert [(item.post.post_id, item.reposted_by) for item in page.items] == [(post, ["viewer"])]

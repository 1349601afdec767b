"""The count of new posts."""

import asyncio
from contextlib import aclosing
from datetime import UTC, datetime, timedelta

import pytest

import homefeed
from feed_server.app.ranking import open_feed_admin
from feed_server.definitions.lists import FeedLists
from feed_server.feeds.watching import watchers
from feed_server.feeds.watching.counting import count_new_posts
from tests.in_process import running
from tests.waiting import PATIENCE, eventually


@pytest.fixture(autouse=True)
def look_often(monkeypatch):
    monkeypatch.setattr("feed_server.app.reading.LOOK_SECONDS", 0.02)
    monkeypatch.setattr("feed_server.app.workers.KEEP_SECONDS", 0.05)


async def hint(stream):
    return await asyncio.wait_for(anext(stream), PATIENCE)


async def test_the_count_is_of_what_the_viewer_can_see_and_is_right_after_a_reconnect(tmp_path):
    async with running(tmp_path, celebrity_threshold=2, hint_seconds=0.05) as app:
        client = app.client
        await client.batch_follow("viewer", ["friend", "celebrity", "muted"])
        await client.follow("fan", "celebrity")
        await client.mute("viewer", "muted")
        await app.delivered(await app.post("friend"))
        since = (await client.feed_page("viewer")).next_since_id

        async with aclosing(client.watch_feed("viewer", since_id=since)) as stream:
            assert await hint(stream) == 0
            await app.delivered(await app.post("muted", 3) + await app.post("viewer") + await app.post("stranger"))
            await app.post("friend")
            assert await hint(stream) == 1
            for count in (2, 3):
                [post] = await app.post("celebrity")
                assert await hint(stream) == count
            await client.delete_post("celebrity", post)
            assert await hint(stream) == 2
            await app.core.redis.call("FLUSHALL")
            await app.post("friend")
            assert await hint(stream) == 3
        async with aclosing(client.watch_feed("viewer", since_id=since)) as stream:
            assert await hint(stream) == 3


async def test_a_new_viewer_hears_of_the_first_account_that_they_follow(tmp_path):
    async with running(tmp_path) as app, aclosing(app.client.watch_feed("newcomer")) as stream:
        assert await hint(stream) == 0
        await app.client.follow("newcomer", "author")
        await app.post("author")
        assert await hint(stream) == 1


async def test_a_watch_from_now_tells_apart_the_posts_of_its_own_millisecond(tmp_path):
    async with running(tmp_path) as app:
        await app.client.follow("viewer", "author")
        app.clock.frozen = app.clock() + 1
        [before] = await app.post("author")
        assert await eventually(lambda: app.newest_first("viewer")) == [before]
        async with aclosing(app.client.watch_feed("viewer")) as stream:
            assert await hint(stream) == 0
            await app.post("author")
            assert await hint(stream) == 1


async def test_after_the_first_hint_no_other_comes_before_the_pause_is_over(tmp_path):
    async with running(tmp_path, hint_seconds=3600) as app:
        await app.client.batch_follow("viewer", ["author"])
        await app.client.follow("witness", "author")
        async with aclosing(app.client.watch_feed("viewer")) as stream:
            assert await hint(stream) == 0
            await app.post("author")
            assert await hint(stream) == 1
            second = asyncio.ensure_future(anext(stream))
            async with aclosing(app.client.watch_feed("witness")) as witness:
                assert await hint(witness) == 0
                await app.post("author")
                assert await hint(witness) == 1
            await app.delivered(await app.post("other"))
            assert not second.done()
            second.cancel()
            await asyncio.wait([second])


async def test_watchers_are_limited_and_one_that_vanishes_frees_its_place(tmp_path, monkeypatch):
    monkeypatch.setattr(watchers, "WATCHERS", 1)

    async def first_hint():
        async with aclosing(app.client.watch_feed("other")) as stream:
            return await hint(stream) == 0

    async with running(tmp_path) as app:
        async with homefeed.AsyncClient(app.address) as vanishing:
            stream = vanishing.watch_feed("viewer")
            assert await hint(stream) == 0
            with pytest.raises(homefeed.ResourceExhausted, match="watchers"):
                await first_hint()
        await eventually(first_hint, ignoring=homefeed.ResourceExhausted)
        await stream.aclose()


@pytest.mark.parametrize("kind", ["replies", "reposts"])
async def test_the_count_leaves_out_what_the_request_excludes(tmp_path, kind):
    async with running(tmp_path) as app:
        await app.client.follow("viewer", "friend")
        [original] = await app.post("stranger")
        await app.post("friend", **{"reply_to" if kind == "replies" else "repost_of": original})
        await app.delivered(await app.post("friend"))
        for excludes, count in ((False, 2), (True, 1)):
            options = {"since_id": original, f"exclude_{kind}": excludes}
            async with aclosing(app.client.watch_feed("viewer", **options)) as stream:
                assert await hint(stream) == count == len(await app.feed("viewer", **options))


@pytest.mark.parametrize(
    ("viewer", "asked"),
    [
        ("viewer", {}),
        ("viewer", {"feed": "tag", "tags": ["alps"]}),
        ("viewer", {"feed": "german"}),
        ("", {"feed": "for_you", "languages": ["de"]}),
    ],
)
async def test_every_feed_tells_watchers_and_polls_of_new_posts_and_of_those_put_in_the_past(tmp_path, viewer, asked):
    async with running(tmp_path, hint_seconds=0.05, signed_out=True) as app:
        client, wanted = app.client, {"language": "de", "tags": ["alps"]}
        await client.follow_tag("viewer", "alps")
        await open_feed_admin(app.core).apply('name = "german"\nsources = ["newest"]\nwhere.language = ["de"]')
        if asked.get("feed") == "german":
            await eventually(FeedLists(app.core.store).complete)
        [since] = await app.delivered(await app.post("stranger", **wanted))
        for post in (
            lambda: client.create_post("stranger", **wanted),
            lambda: client.put_post("put", 1, "stranger", create_time=datetime.now(UTC) - timedelta(hours=1), **wanted),
        ):
            async with aclosing(client.watch_feed(viewer, since_id=since, **asked)) as stream:
                assert await hint(stream) == 0
                await app.post("stranger", language="en")
                await post()
                assert await hint(stream) == 1
            [page] = await app.pages(viewer, since_id=since, **asked)
            [item] = page.items
            [since] = await app.delivered([item.entry_id])
        assert item.post.external_id == "put"


async def test_watchers_are_counted_again_only_for_the_lists_that_they_read(tmp_path, monkeypatch):
    counted = []

    async def noting(runner, request, since_id):
        counted.extend(request.tags)
        return await count_new_posts(runner, request, since_id)

    monkeypatch.setattr("feed_server.app.reading.count_new_posts", noting)
    async with (
        running(tmp_path, hint_seconds=0.01) as app,
        aclosing(app.client.watch_feed("one", feed="tag", tags=["quiet"])) as quiet,
        aclosing(app.client.watch_feed("other", feed="tag", tags=["busy"])) as busy,
    ):
        # A server that is still starting may wake every watcher.
        await app.delivered(await app.post("author"))
        assert (await hint(quiet), await hint(busy)) == (0, 0)
        for count in range(1, 9):
            await app.post("author", tags=["busy"])
            assert await hint(busy) == count
        assert counted.count("quiet") <= 3


async def test_a_watch_ends_when_its_feed_is_removed(tmp_path, monkeypatch):
    monkeypatch.setattr("feed_server.app.reading.REFRESH_SECONDS", 0.05)
    async with running(tmp_path) as app:
        await open_feed_admin(app.core).apply('name = "fresh"\nsources = ["newest"]')
        async with aclosing(app.client.watch_feed("viewer", feed="fresh")) as stream:
            assert await hint(stream) == 0
            await open_feed_admin(app.core).remove("fresh")
            with pytest.raises(homefeed.NotFound, match="no feed 'fresh'"):
                await hint(stream)

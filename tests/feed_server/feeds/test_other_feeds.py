"""The feeds `for_you` and `tag`, followed tags in `home`, and the refills that rank a tail."""

from itertools import pairwise

import pytest

import homefeed
from feed_storage.redis.slots import slot_of
from homefeed import AUDIENCE_FOLLOWERS, Degradation, Source
from tests.feed_server.feeds.test_tracing import trace
from tests.in_process import ids, running
from tests.promises.ranker_faults import failing


async def by_many(app, count, **options):
    """Newest first, by ten authors."""
    made = [post for author in range(10) for post in await app.post(f"author-{author}", count // 10, **options)]
    return await app.delivered(sorted(made, reverse=True))


async def test_for_you_ranks_every_public_post_once_for_a_new_viewer(app):
    public = await by_many(app, 450)
    await app.post("author-0", audience=AUDIENCE_FOLLOWERS)
    pages = await app.pages("new", feed="for_you", page_size=35)
    assert sorted(ids(*pages), reverse=True) == public
    assert {len(page.items) for page in pages[:-1]} == {35}
    assert not any(page.degradations for page in pages)
    items = [item for page in pages for item in page.items]
    assert all(item.score and item.source == Source.SOURCE_RECOMMENDED for item in items)
    assert await app.newest_first("new", feed="for_you", page_size=200) == public

    for before, page in pairwise(pages):
        again = await app.client.feed_page("new", feed="for_you", page_size=35, cursor=before.next_cursor, peek=True)
        assert ids(again) == ids(page)
    answer = await trace(app, public[-1], feed="for_you")
    assert (answer.shown, answer.rule) == (True, "refill") and answer.position > 400


async def test_for_you_has_no_quota_and_shows_a_repost_and_its_old_original_once(app):
    [old] = await app.post("stranger")
    others = await by_many(app, 250)
    await app.post("friend", repost_of=old)
    others += await by_many(app, 150)
    [private] = await app.post("friend", audience=AUDIENCE_FOLLOWERS)
    await app.client.follow("viewer", "friend")
    pages = await app.pages("viewer", feed="for_you")
    assert sorted(ids(*pages)) == sorted([old, private, *others])
    assert sum(item.source == Source.SOURCE_RECOMMENDED for item in pages[0].items) >= 18
    assert sorted(await app.feed("viewer", feed="for_you", exclude_recommendations=True)) == [old, private]


async def test_a_refill_that_can_not_be_ranked_says_so_and_one_that_is_lost_restarts_the_session(app):
    public = await by_many(app, 250)
    first = await app.client.feed_page("viewer", feed="for_you", page_size=90, peek=True)
    with failing():
        rest = await app.pages("viewer", feed="for_you", page_size=90, cursor=first.next_cursor)
    assert sorted(ids(first, *rest), reverse=True) == public
    assert Degradation.DEGRADATION_RANKER_FAILED in rest[0].degradations

    redis = app.core.redis
    second = await app.client.feed_page("viewer", feed="for_you", page_size=90, peek=True)
    before = set(await redis.call("KEYS", redis.keys.prefix + b"snapshot:*"))
    second = await app.client.feed_page("viewer", feed="for_you", page_size=90, cursor=second.next_cursor, peek=True)
    await redis.delete(list(set(await redis.call("KEYS", redis.keys.prefix + b"snapshot:*")) - before))
    assert (await app.client.feed_page("viewer", feed="for_you", cursor=second.next_cursor)).session_restarted


async def test_a_rare_language_fills_its_pages(app):
    rare = await by_many(app, 30, language="cy")
    await by_many(app, 300, language="en")
    assert sorted(await app.feed("viewer", feed="for_you", languages=["cy"]), reverse=True) == rare
    assert sorted(await app.feed("viewer", languages=["cy"]), reverse=True) == rare
    assert (await trace(app, rare[0], feed="for_you", languages=["en"])).rule == "language"


async def test_a_tag_feed_has_the_visible_posts_with_any_of_its_tags_back_to_the_first(app):
    tagged = await by_many(app, 20, text="#Hiking #alps") + await by_many(app, 620, tags=["alps"])
    [other], [private] = (
        await app.post("a", text="#sea"),
        await app.post("a", text="#alps", audience=AUDIENCE_FOLLOWERS),
    )
    asked = {"feed": "tag", "tags": ["#ALPS", "hiking"], "page_size": 200}
    assert await app.newest_first("viewer", **asked) == sorted(tagged, reverse=True)
    pages = await app.pages("viewer", **asked)
    assert sorted(ids(*pages)) == sorted(tagged)
    assert {item.source for page in pages for item in page.items} == {Source.SOURCE_TAG}

    await app.client.follow("viewer", "a")
    assert (await app.newest_first("viewer", **asked))[0] == private
    assert "no source of the feed tag" in (await trace(app, other, feed="tag", tags=["alps"])).cause


async def test_home_has_followed_tags_until_the_tag_or_the_follow_is_gone(app):
    [edited, kept], [both] = await app.post("stranger", 2, text="#alps"), await app.post("friend", text="#alps")
    [unfollowed] = await app.post("stranger", text="#sea")
    await app.client.follow("viewer", "friend")
    for tag in ("alps", "sea"):
        await app.client.follow_tag("viewer", tag)
    assert await app.newest_first("viewer", page_size=1) == [unfollowed, both, edited, kept]

    [own] = await app.post("viewer")
    asked = {"exclude_recommendations": True, "peek": True}
    first = await app.client.feed_page("viewer", page_size=1, **asked)
    await app.client.update_post("stranger", edited, text="No tag")
    await app.client.unfollow_tag("viewer", "sea")
    [rest] = await app.pages("viewer", cursor=first.next_cursor, **asked)
    assert ids(first) == [own]
    assert {item.post.post_id: item.source for item in rest.items} == {
        both: Source.SOURCE_FOLLOWED,
        kept: Source.SOURCE_TAG,
    }


@pytest.mark.parametrize(
    ("asked", "error", "cause"),
    [
        ({"feed": "for-you"}, homefeed.NotFound, "did you mean for_you"),
        ({"feed": "tag"}, homefeed.InvalidArgument, "needs at least one"),
        ({"tags": ["alps"]}, homefeed.InvalidArgument, "takes none"),
        ({"feed": "tag", "tags": [f"t{n}" for n in range(101)]}, homefeed.InvalidArgument, "100"),
    ],
)
async def test_a_request_that_suits_no_feed_is_refused(app, asked, error, cause):
    with pytest.raises(error, match=cause):
        await app.client.feed_page("viewer", **asked)


async def test_a_cursor_is_for_one_feed_and_its_tags(app):
    await app.post("author", 3, text="#alps #sea")
    cursor = (await app.client.feed_page("viewer", feed="tag", tags=["alps"], page_size=1)).next_cursor
    for other in ({"feed": "for_you"}, {"feed": "tag", "tags": ["sea"]}, {}):
        with pytest.raises(homefeed.InvalidArgument, match="cursor"):
            await app.client.feed_page("viewer", cursor=cursor, **other)


async def test_signed_out_viewers_need_the_setting_see_only_public_posts_and_leave_no_trace(tmp_path):
    async with running(tmp_path) as app:
        public = await app.post("author", 5)
        await app.post("author", audience=AUDIENCE_FOLLOWERS)
        with pytest.raises(homefeed.InvalidArgument, match="HOMEFEED_SIGNED_OUT"):
            await app.feed("", feed="for_you")
    async with running(tmp_path, signed_out=True) as app:
        for _ in range(8):
            pages = await app.pages("", feed="for_you", page_size=2, peek=False)
            assert sorted(ids(*pages), reverse=True) == public
            assert not any(item.seen for page in pages for item in page.items)
        sessions = await app.core.redis.call("KEYS", app.core.redis.keys.prefix + b"snapshot:*")
        assert len(set(map(slot_of, sessions))) > 1
        with pytest.raises(homefeed.InvalidArgument, match="viewer_id"):
            await app.feed("")

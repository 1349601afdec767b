"""The user's own feeds."""

import json

import pytest

import homefeed
from feed_server.definitions.definition import read_definition
from feed_server.definitions.records import FeedRecords
from feed_storage.errors import Invalid
from homefeed import Source
from tests.feed_server.feeds.test_tracing import trace
from tests.in_process import ids
from tests.waiting import eventually

RUNS = """
name = "long-runs"
sources = ["followed", "popular"]
order = "ranked"
fields = {sport = "category", km = "number"}
where = {sport = ["run"], km = {min = 10}}
"""


async def apply(app, text):
    async def accept(definition):
        pass

    await FeedRecords(app.core.store.documents).apply(text, accept)


async def activity(app, author="athlete", count=1, language="", **attributes):
    return await app.post(author, count, attributes=json.dumps(attributes), language=language)


async def test_conditions_go_by_fields_of_earlier_posts_and_follow_edits(app):
    edited, *long = await activity(app, count=30, sport="run", km=10)
    [short] = await activity(app, sport="run", km=9.99)
    await activity(app, count=250, sport="ride", km=50)
    for unknown in ({"km": "12"}, {"km": None}, {"km": True}, {"km": [12]}, {}):
        await activity(app, sport="run", **unknown)
    await app.client.follow("viewer", "athlete")
    await apply(app, RUNS)
    for viewer in ("viewer", "stranger"):
        pages = await app.pages(viewer, feed="long-runs")
        assert [len(page.items) for page in pages] == [20, 10]
        assert sorted(ids(*pages), reverse=True) == [edited, *long]
    assert (await trace(app, short, feed="long-runs")).rule == "conditions"

    await app.client.update_post("athlete", edited, attributes='{"sport": "walk", "km": 10}')
    await app.client.update_post("athlete", short, attributes='{"sport": "run", "km": 11}')
    assert sorted(await app.feed("viewer", feed="long-runs"), reverse=True) == [short, *long]
    assert await app.newest_first("viewer", feed="long-runs") == [short, *long]


async def test_boosts_reorder_and_pinned_posts_lead_in_either_order(app):
    [rules] = await app.post("admin", external_id="rules")
    [gone] = await app.post("admin")
    [german] = await activity(app, "other", language="de-AT", sport="run", km=12)
    newer = await activity(app, count=5, language="en", sport="run", km=12)
    await app.client.delete_post("admin", gone)
    boost = '[[boost]]\nwhere = {language = ["de"]}\nfactor = 1000\n'
    await apply(app, f'{RUNS}pinned = [{gone}, "rules", "missing", {newer[2]}]\n{boost}')
    pages = await app.pages("viewer", feed="long-runs", page_size=2)
    assert ids(*pages)[:3] == [rules, newer[2], german] and len(ids(*pages)) == 7
    assert [item.source for item in pages[0].items] == [Source.SOURCE_PINNED] * 2
    assert await app.newest_first("viewer", feed="long-runs", page_size=2) == [
        *(rules, newer[2], newer[0], newer[1], *newer[3:], german)
    ]
    assert await app.feed("viewer", feed="long-runs", since_id=1) == [*newer, german]
    assert "factor of 1000" in (await trace(app, german, feed="long-runs")).cause


async def test_a_feed_without_the_source_followed_ranks_followed_accounts_among_the_others(app):
    [german], _ = await activity(app, "friend", language="de"), await activity(app, count=3)
    await app.client.follow("viewer", "friend")
    await apply(app, 'name = "all"\nsources = ["newest"]\nboost = [{where.language = ["de"], factor = 1000}]')
    assert (await app.feed("viewer", feed="all"))[0] == german


async def test_an_unfollow_leaves_no_gap_in_a_refill_of_all_public_posts(app):
    await app.client.follow("viewer", "friend")
    posts = await app.delivered(await app.post("friend", 12))
    await apply(app, 'name = "all"\nsources = ["followed", "newest"]\nranked_candidates = 5')
    first = await app.client.feed_page("viewer", feed="all", page_size=6, peek=True)
    await app.client.unfollow("viewer", "friend")
    rest = await app.feed("viewer", feed="all", cursor=first.next_cursor)
    assert sorted(ids(first) + rest, reverse=True) == posts


async def test_a_post_that_a_follow_and_the_request_both_bring_comes_once(app):
    await app.client.follow("viewer", "friend")
    posts = await app.post("stranger", 6)
    for post in posts:
        await app.delivered(await app.post("friend", repost_of=post))
    await apply(app, 'name = "friends"\nsources = ["followed"]\nrecommendation_share = 0.2')
    assert sorted(await app.feed("viewer", feed="friends", page_size=1, extra_candidates=posts), reverse=True) == posts


async def test_an_open_session_keeps_its_definition_through_a_change_and_a_removal(app):
    runs, rides = await activity(app, count=3, sport="run", km=20), await activity(app, count=2, sport="ride", km=20)
    await apply(app, RUNS)
    first = await app.client.feed_page("viewer", feed="long-runs", page_size=1, peek=True)

    async def shows_rides():
        return sorted(await app.feed("viewer", feed="long-runs"), reverse=True) == rides

    async def is_unknown():
        try:
            await app.feed("viewer", feed="long-runs")
        except homefeed.NotFound:
            return True

    await apply(app, RUNS.replace('["run"]', '{not = ["run"]}'))
    await eventually(shows_rides)
    await FeedRecords(app.core.store.documents).remove("long-runs")
    await eventually(is_unknown)
    rest = await app.feed("viewer", feed="long-runs", cursor=first.next_cursor)
    assert sorted(ids(first) + rest, reverse=True) == runs


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("long-runs", "home", "name: home is a built-in feed"),
        ('"popular"', '"hot"', r"sources\.1: Input should be 'followed'"),
        ("{sport = [", "{sprot = [", r"where\.sprot: .* did you mean sport"),
        ("{min = 10}", "[10]", r"where\.km: is a number, so it takes a range"),
        ("{min = 10}", "{min = 10, max = 5}", "min is above max"),
        ("{min = 10}", "{min = nan}", r"where\.km\.min: must be a finite number"),
        ('["run"]', '"run"', r"where\.sport: must be a list"),
        ('["run"]', "[1.5]", "each value must be a string"),
        ('km = "number"', 'km = "number", tags = "category"', r"fields\.tags: every post has"),
        ('"ranked"', '"chronological"\nmodel = "v1"', "model: has no effect in chronological order"),
        ("order", "ordre", "ordre: not a known key"),
        ('"ranked"', "ranked", "not TOML.*line 4"),
    ],
)
def test_a_mistake_is_refused_with_its_place_and_cause(old, new, cause):
    with pytest.raises(Invalid, match=cause):
        read_definition(RUNS.replace(old, new, 1))


async def test_a_field_has_one_kind_in_all_feeds(app):
    await apply(app, RUNS)
    with pytest.raises(Invalid, match="the feed long-runs declares it a number"):
        await apply(app, 'name = "other"\nsources = ["newest"]\nfields = {km = "category"}')
    assert list(await FeedRecords(app.core.store.documents).live()) == ["long-runs"]

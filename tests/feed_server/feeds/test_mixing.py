"""The feed as a person sees it: each mixing rule through served pages, in a trace, and varied by an experiment."""

import asyncio
import dataclasses
from collections import Counter
from datetime import UTC, datetime, timedelta
from itertools import count

import numpy as np
import pytest
from msgspec.structs import replace

from candidates.mixing import blended
from feed_server.app.features import open_features, open_online
from feed_server.app.ranking import open_experiment_admin, open_model_admin
from feed_storage.blobs.event_log import EventLog
from homefeed import ACTION_IMPRESSION, Source
from homefeed.v1.admin_pb2 import STAGE_MIXING
from ranker.scoring.scorer import Scorer
from ranker.served_log import EXPLORATION_CHANCE, RANKED
from tests.feed_server.experiments.files import experiment_file
from tests.feed_server.feeds.test_tracing import newest_is_best, trace
from tests.in_process import ids, replaced
from tests.promises.redis_faults import command
from tests.ranker.made import preferring, version_of
from tests.waiting import eventually

_NUMBERS = count()


@pytest.fixture
def by_age():
    with newest_is_best():
        yield


def names(kind, how_many):
    return [f"{kind}-{number}" for number in range(how_many)]


async def put(app, authors, **age):
    """One post by each, a second apart and newest first."""
    newest = datetime.now(UTC) - timedelta(**age)
    puts = [
        app.client.put_post(f"post-{next(_NUMBERS)}", 1, author, create_time=newest - timedelta(seconds=index))
        for index, author in enumerate(authors)
    ]
    return [answer.post.post_id for answer in await asyncio.gather(*puts)]


async def first_page(app, viewer="viewer", **options):
    return ids(await app.client.feed_page(viewer, **{"peek": True, **options}))


async def vary(app, *settings):
    toml = experiment_file(control=0, new=(100, *settings))
    await open_experiment_admin(app.core, open_online(app.core)).apply(toml)

    async def is_live():
        return (await app.client.feed_page("viewer", peek=True)).assignments

    await eventually(is_live)


async def moved_by(app, post, rule, words):
    answer = await trace(app, post)
    assert (answer.stage, answer.rule) == (STAGE_MIXING, rule) and words in answer.cause
    assert (await app.client.explain_post("viewer", post)).cause == answer.cause
    return answer


@pytest.mark.parametrize("feed", ["home", "for_you"])
async def test_the_viewers_own_old_posts_come_last_until_another_answers(app, feed):
    own, others = await put(app, ["viewer"] * 20, days=300), await put(app, ["friend"] * 20, hours=1)
    await app.client.follow("viewer", "friend")
    scores = Scorer.finite_scores

    def oldest_is_best(scorer, values, weights=None):
        result = scores(scorer, values, weights)
        result.total[:] = values[:, scorer.feature_names.index("request__post_age_seconds")]
        return result

    with replaced(Scorer, "finite_scores", oldest_is_best):
        shown = await app.feed("viewer", feed=feed)
        assert (set(shown[:20]), set(shown[20:])) == (set(others), set(own))
        await moved_by(app, own[7], "own_post", "no new answer")

        await app.post("viewer", reply_to=own[3])
        await app.delivered(await app.post("friend", reply_to=own[7]))
        assert set(await first_page(app, feed=feed)) & set(own) == {own[7]}


@pytest.mark.parametrize("flood", ["posts", "reposts"])
async def test_friends_are_on_the_first_page_though_an_account_has_flooded_the_feed(app, by_age, flood):
    friends = await put(app, names("friend", 8), days=3)
    await app.client.batch_follow("viewer", ["flooder", *names("friend", 8)])
    await app.feed("viewer")
    if flood == "posts":
        flooded = await app.delivered(await app.post("flooder", 560))
    else:
        # A repost takes two of the stored feed's 500 records.
        flooded = await put(app, names("stranger", 260), hours=1)
        reposts = await asyncio.gather(*(app.post("flooder", repost_of=post) for post in flooded))
        await app.delivered([repost for [repost] in reposts])
    shown = await app.feed("viewer", page_size=200, exclude_recommendations=True)
    assert set(friends) <= set(shown[:20]) and set(friends) <= set(await first_page(app))
    assert sorted(shown) == sorted(friends + flooded)


async def test_an_author_has_a_limit_on_a_page_that_an_experiment_can_lift(app, by_age):
    busy, _ = await put(app, ["busy"] * 12, hours=1), await put(app, names("friend", 20), hours=2)
    await app.client.batch_follow("viewer", ["busy", *names("friend", 20)])
    assert set(await first_page(app)) & set(busy) == set(busy[:4])
    await moved_by(app, busy[4], "author_spread", "enough from its author")
    await vary(app, "author_limit = 20", "author_spread = 20")
    assert (await first_page(app))[:12] == busy


@pytest.mark.parametrize("feed", ["home", "for_you"])
async def test_a_page_has_two_posts_of_a_conversation_and_the_rest_come_later(app, by_age, feed):
    others = await put(app, names("other", 130), hours=2)
    [question] = await put(app, ["asker"], hours=1)
    await app.client.batch_follow("viewer", ["asker", *names("fan", 110), *names("other", 130)[::2]])
    replies = await asyncio.gather(*(app.post(fan, text="+1", reply_to=question) for fan in names("fan", 110)))
    conversation = {question, *(reply for [reply] in replies)}
    shown = await app.feed("viewer", feed=feed)
    assert sorted(shown) == sorted([*conversation, *others])
    assert [len(conversation.intersection(shown[start : start + 20])) for start in range(0, 80, 20)] == [2] * 4
    if feed == "home":
        assert len(conversation.intersection(shown[100:120])) == 2
        await moved_by(app, next(post for post in shown[20:] if post in conversation), "conversation_limit", "enough")
        await vary(app, "conversation_limit = 7")
        assert len(conversation.intersection(await first_page(app))) == 7


async def test_followed_posts_keep_their_share_while_fresh_and_stale_ones_compete_by_score(app, by_age):
    recommended = await put(app, names("stranger", 30), minutes=1)
    fresh, stale = await put(app, names("friend", 8), hours=2), await put(app, names("friend", 8), days=9)
    old = await put(app, names("stranger", 3), days=10)
    await app.client.batch_follow("viewer", names("friend", 8))
    shown = await app.feed("viewer")
    assert [post for post in shown[:10] if post in fresh] == fresh
    assert [at for at in range(10) if shown[at] in recommended] == [0, 5]
    assert (set(shown[10:38]) <= set(recommended), shown[38:]) == (True, stale + old)
    await moved_by(app, fresh[0], "recommendation_share", "up past recommendations")

    await vary(app, "fresh_hours = 1000000")
    assert [post for post in await first_page(app) if post not in recommended] == fresh + stale


async def test_an_explanation_names_the_mixing_rule_that_moved_a_post(app, by_age):
    [other], [third], [second], [first] = [await app.post(author) for author in ("other", "author", "author", "author")]
    [waiting], [recommended] = await app.post("stranger"), await app.post("another")
    await app.client.batch_follow("viewer", ["author", "other"])
    await vary(app, "exploration_share = 0")
    assert await app.feed("viewer") == [recommended, first, second, other, third, waiting]
    for post, words in (
        (first, "up past recommendations"),
        (other, "another author's posts apart"),
        (third, "down, to keep its author's posts apart"),
        (waiting, "down, as recommendations have only a share"),
    ):
        answer = await trace(app, post)
        assert answer.stage == STAGE_MIXING and words in answer.cause
        assert (await app.client.explain_post("viewer", post)).cause == answer.cause


async def test_a_new_authors_first_post_gets_a_chance_that_is_logged(app, by_age):
    await put(app, names("regular", 12) * 4, hours=3)
    [first] = await put(app, ["newcomer"], hours=4)
    flood = await put(app, ["stranger"] * 100, hours=1)
    await (await open_features(app.core)).updater.catch_up()
    app.clock.frozen = app.clock()
    pages = {viewer: await first_page(app, viewer, peek=False) for viewer in names("viewer", 45)}
    reached = [viewer for viewer, page in pages.items() if first in page]
    # Each page has two draws, in which it has a quarter of the weight. The odds of failing are under 1 in 100,000.
    assert 4 <= len(reached) < 45
    assert all(len(set(page) & set(flood)) <= 4 for page in pages.values())

    async def logged():
        rows = [row async for rows in EventLog(app.core.blobs, RANKED).read() for row in rows.to_pylist()]
        return len({row["session"] for row in rows}) == len(pages) and [row for row in rows if row[EXPLORATION_CHANCE]]

    drawn = await eventually(logged)
    assert len(set(flood).intersection(row["post"] for row in drawn)) <= 1
    assert max(Counter(row["session"] for row in drawn).values()) <= 10
    chances = [row[EXPLORATION_CHANCE] for row in drawn if row["post"] == first]
    assert len(chances) >= len(reached) and min(chances) == pytest.approx(1 / (1 + 12 / 4 + 1 / 20))

    await vary(app, "exploration_share = 0")
    assert not any([first in await first_page(app, f"other-{viewer}") for viewer in pages])


async def test_a_trace_gives_the_chance_of_a_post_that_was_drawn(app, by_age):
    posts = await put(app, names("author", 60), hours=1)
    await vary(app, "exploration_share = 0.5")
    app.clock.frozen = app.clock()
    shown = await first_page(app)
    assert shown[:10] == posts[:10]
    at = next(at for at in range(20) if shown[at] != posts[at])
    assert (await moved_by(app, shown[at], "exploration", "with a chance of 0.0")).position == at + 1
    assert (await trace(app, posts[at])).rule == "exploration"


async def test_a_versions_cheap_score_counts_beside_its_model_as_far_as_the_blend_says(app):
    new, old = await put(app, names("new", 4), seconds=20), await put(app, names("old", 4), days=30)
    version = version_of("oldest", {"like": preferring(1)})
    manifest = replace(version.manifest, first_stage={"age": -1.0}, first_stage_blend=0.5)
    models = open_model_admin(app.core, open_online(app.core))
    await models.registry.publish(dataclasses.replace(version, manifest=manifest), "engineer")
    await models.promote("oldest", "engineer")

    async def ranked_page():
        page = await app.client.feed_page("viewer", peek=True)
        return page.model_version == "oldest" and page

    page = await eventually(ranked_page)
    assert set(ids(page)[:4]) == set(new)
    assert page.items[0].score < page.items[4].score
    await moved_by(app, old[0], "first_stage_blend", "seldom choose")

    await vary(app, "first_stage_blend = 0")
    assert set((await first_page(app))[:4]) == set(old)


def test_the_blend_leaves_scores_below_zero_in_their_order():
    scores, cheap = np.array([0.2, 0.1, -0.1, -0.2]), np.array([0.0, 9, 0, 9])
    assert (-blended(scores, cheap, 0.5)).argsort().tolist() == [1, 0, 2, 3]


async def test_home_goes_on_for_a_new_viewer_however_quiet_the_community(app):
    posts = await put(app, names("author", 40) * 10, hours=1) + await put(app, names("author", 20), days=400)
    own, [dropped] = await put(app, ["friend"], days=500), await put(app, ["dropped"], days=600)
    await app.client.batch_follow("viewer", ["friend", "dropped"])
    await app.client.unfollow("viewer", "dropped")
    await app.client.record_event("viewer", seen := posts.pop(), ACTION_IMPRESSION)

    async def has_seen_it():
        return "has seen it" in (await trace(app, seen)).cause

    await eventually(has_seen_it)
    pages = await app.pages("viewer", page_size=90)
    assert sorted(ids(*pages)) == sorted(posts + own)
    assert [len(page.items) for page in pages[:-1]] == [90] * 4 and all(page.model_version for page in pages)
    assert sorted(await app.feed("new", page_size=200)) == sorted([*posts, *own, seen, dropped])
    assert (await app.client.explain_post("viewer", posts[-1])).source == Source.SOURCE_RECOMMENDED
    assert (await app.client.explain_post("viewer", seen)).source == Source.SOURCE_UNSPECIFIED
    assert await app.feed("viewer", exclude_recommendations=True) == own


@pytest.mark.parametrize("feed", ["home", "for_you"])
async def test_a_refresh_brings_other_posts_and_marks_nothing_as_seen(app, by_age, feed):
    posts = await put(app, names("friend", 25) * 2, hours=1)
    await app.client.batch_follow("viewer", names("friend", 25))
    for _ in range(2):
        assert await first_page(app, feed=feed) == posts[:20]
    asked = {"feed": feed, "peek": False, "reports_impressions": feed == "home"}
    assert await first_page(app, **asked) == posts[:20]
    await moved_by(app, posts[0], "refresh", "was served it")
    assert await first_page(app, **asked) == posts[20:40]
    assert await first_page(app, **asked) == posts[40:] + posts[:10]
    items = [item for page in await app.pages("viewer", feed=feed) for item in page.items]
    assert sorted(item.post.post_id for item in items) == sorted(posts) and not any(item.seen for item in items)
    assert not [row for row in await app.core.history.all() if row.action == "impression"]
    assert 0 < command(app, "TTL", await app.key("served", "viewer")) <= 3600
    assert await app.newest_first("viewer", feed=feed) == posts

    await vary(app, "refresh_minutes = 0")
    assert await first_page(app) == posts[:20]


async def test_refills_are_ranked_by_the_version_that_the_session_names(app):
    await app.post("author", 120)
    first = await app.client.feed_page("viewer", feed="for_you", page_size=90, peek=True)
    models = open_model_admin(app.core, open_online(app.core))
    await models.registry.publish(version_of("next"), "engineer")
    await models.promote("next", "engineer")

    async def is_live():
        return (await app.client.feed_page("viewer", peek=True)).model_version == "next"

    await eventually(is_live)
    scores, versions = Scorer.finite_scores, set()

    def noting(scorer, values, weights=None):
        versions.add(scorer.version.name)
        return scores(scorer, values, weights)

    with replaced(Scorer, "finite_scores", noting):
        [rest] = await app.pages("viewer", feed="for_you", page_size=90, cursor=first.next_cursor)
    assert versions == {rest.model_version} == {"default"}

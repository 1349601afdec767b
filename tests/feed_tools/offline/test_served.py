"""The replay of whole feeds, against a real server and against figures worked out from the imported rows."""

import asyncio
import dataclasses
import math
from collections import Counter

import pytest
from msgspec.structs import replace

from candidates.cheap_score import direction_of
from feed_server.app.core import open_core
from feed_server.app.features import open_features
from feed_server.app.ranking import open_feed_admin, open_model_admin, open_registry
from feed_server.app.settings import Settings
from feed_server.definitions.lists import FeedLists
from feed_server.workers.list_keeper import ListKeeper
from feed_storage.records.clock import DAY, HOUR, system_clock
from feed_tools.offline import engagements
from feed_tools.offline.engagements import FirstEngagement, first_engagements
from feed_tools.offline.jobs import evaluate_version, train_version, with_community
from feed_tools.offline.past_feeds import open_past_feeds
from feed_tools.simulation.community import generate_community
from ranker.evaluation.report import Evaluation, ServedFeed
from ranker.scoring.scorer import Scorer
from ranker.training.options import Options, Period, Source
from ranker.training.sources import stored_cases
from tests.feed_tools.offline.generated import ACCOUNTS, generated, import_files, load
from tests.in_process import MovableClock, ids, running
from tests.ranker.made import version_of
from tests.waiting import PATIENT, eventually

QUICK = Options(heads=["like", "click"], parameters={"num_iterations": "30", "num_leaves": "8"}, most_negatives=10_000)
TOPICS = """
name = "topics"
sources = ["followed", "popular"]
where = {tags = ["topic1", "topic2", "topic3"]}
pinned = ["post-1"]
"""


async def test_a_replayed_page_is_the_one_that_a_server_gave_then_whatever_came_later(tmp_path):
    now = system_clock() + HOUR
    rows, clock, data_dir = generated(now + DAY, 600), MovableClock(), tmp_path / "data"
    async with open_core(Settings(data_dir=data_dir, **PATIENT), MovableClock(ahead=HOUR)) as core:
        await load(core, rows.between(0, now), tmp_path)
        version = await train_version(core, "v", QUICK)
        await open_registry(core).publish(version, "engineer")
        await open_feed_admin(core).apply(TOPICS)
        while not await FeedLists(core.store).complete():
            await ListKeeper(core.store, core.clock).step()
    asked = [(feed, viewer) for feed in ("home", "for_you", "topics") for viewer in ACCOUNTS[:4]]

    clock.frozen = now
    async with running(data_dir, clock) as app:
        await open_model_admin(app.core, (await open_features(app.core)).online).promote("v", "engineer")

        async def is_live():
            return (await app.client.feed_page("nobody", peek=True)).model_version == "v"

        await eventually(is_live)
        pages = [await app.client.feed_page(viewer, feed=feed, page_size=60, peek=True) for feed, viewer in asked]
        assert not any(page.degradations for page in pages)

        clock.frozen, clock.ahead = 0, 2 * DAY
        await load(app.core, rows.between(now, now + DAY), tmp_path)
        numbers = await app.core.store.accounts.numbers(ACCOUNTS)

        async def replay(community):
            cases = dataclasses.replace(stored_cases(community.material, Source.REPLAY, Period()), until=now + DAY)
            judged = first_engagements(cases, ["like"], 1)
            judged = judged._replace(sample=[FirstEngagement(now, numbers[viewer], 0) for _, viewer in asked])
            async with open_past_feeds(community, judged, [Scorer(version)]) as past:
                for instant in (now - DAY, now - HOUR, now):
                    await past.move_to(instant)
                    begun = [await past.begin(past.feeds[feed], numbers[viewer], "v") for feed, viewer in asked]
                return [[post.id for post in await past.posts(each, 60)] for each in begun]

        replayed = await with_community(app.core, lambda community: asyncio.run(replay(community)))
    assert {len(page.items) for page in pages} == {60}
    assert replayed == list(map(ids, pages))


def simple_orders(rows, since):
    """NDCG@10 of newest first and of hot, for viewers who follow nobody."""
    posts = {post["post_id"]: post for post in rows.posts if not post["repost_of_post_id"]}
    answers = [
        {"viewer_id": post["author_id"], "post_id": target, "action": "reply", "created_at": post["created_at"]}
        for post in rows.posts
        if (target := post["reply_to_post_id"] or post["repost_of_post_id"])
    ]
    counts, acted, engaged, shown_at, gains = Counter(), set(), set(), {}, {"newest_first": [], "hot": []}
    for event in sorted(rows.events + answers, key=lambda event: event["created_at"]):
        viewer, chosen = pair = event["viewer_id"], event["post_id"]
        if event["action"] == "impression":
            shown_at[pair] = event["created_at"]
            continue
        now, engages = shown_at.pop(pair, event["created_at"]), event["action"] != "hide"
        if engages and now >= since and pair not in engaged and posts[chosen]["author_id"] != viewer:
            hours = {
                name: (now - post["created_at"]) / HOUR
                for name, post in posts.items()
                if post["created_at"] < now and post["audience"] == "public"
                if post["author_id"] != viewer and (viewer, name) not in acted
            }
            coldness = {name: -(counts[name] + 1) / (age + 2) ** 1.8 for name, age in hours.items()}
            for order, keys in (("newest_first", hours), ("hot", coldness)):
                top = sorted(keys, key=keys.get)[:10]
                gains[order].append(1 / math.log2(top.index(chosen) + 2) if chosen in top else 0)
        counts[chosen] += engages
        acted.add(pair)
        engaged |= {pair} if engages else set()
    return len(gains["hot"]), {order: sum(each) / len(each) for order, each in gains.items()}


async def test_an_evaluation_counts_every_engagement_and_says_where_each_miss_was_lost(core, tmp_path, monkeypatch):
    rows = generated(system_clock() - DAY, 500)
    rows.follows = [{"follower_id": "lurker", "followee_id": ACCOUNTS[0], "created_at": rows.posts[0]["created_at"]}]
    await load(core, rows, tmp_path)
    version, registry = await train_version(core, "v", dataclasses.replace(QUICK, holdout=0.06)), open_registry(core)
    await registry.publish(version, "engineer")
    report = await evaluate_version(core, "v")

    count, expected = simple_orders(rows, version.manifest.trained_until + 1)
    assert report.engagements == report.judged_engagements == count
    assert list(report.served) == ["for_you", "home"]
    for feed in report.served.values():
        assert {order: feed.ndcg_at_10[order] for order in expected} == pytest.approx(expected)
        assert sum(feed.lost_at.values()) == pytest.approx(1 - feed.recall_at_20["model"])
        assert feed.lost_at["ranking"] > feed.lost_at["sources"]
        assert feed.sources["newest"].found > feed.sources["engaged_authors"].found > feed.sources["newest"].alone
        assert 5 < feed.spread.authors_on_a_page <= 20 and feed.spread.pages_differ > 0.3
    for_you, home = report.served.values()
    assert for_you.recall_at_100["chronological"] == for_you.recall_at_100["newest_first"]
    assert home.recall_at_100["chronological"] == 0
    assert not report.shortfall("newest_first")
    assert (await registry.evaluation("v"))["served"]["home"]["ndcg_at_10"] == home.ndcg_at_10

    assert all(weight * direction_of(name) >= 0 for name, weight in version.manifest.first_stage.items())
    # Age says nothing here, which the default weights can't know.
    unlearned = dataclasses.replace(version, name="unlearned", manifest=replace(version.manifest, first_stage={}))
    await registry.publish(unlearned, "engineer")
    other = await evaluate_version(core, "unlearned", most_engagements=50)
    assert (other.engagements, other.judged_engagements) == (count, 50)
    assert for_you.top_20_surviving > other.served["for_you"].top_20_surviving + 2

    monkeypatch.setattr(engagements, "MOST_POSTS", 60)
    cut = await evaluate_version(core, "v", feed="home", most_engagements=10)
    assert list(cut.served) == ["home"]
    assert 0 < cut.engagements < count and "only the latest part" in cut.notes[-1]


async def test_a_feed_that_cannot_be_made_is_no_miss_but_a_failure(core, tmp_path, monkeypatch):
    await load(core, generated(system_clock() - DAY, 60), tmp_path)
    await open_registry(core).publish(version_of("v"), "engineer")
    monkeypatch.setattr("candidates.sources.followed.complete_feed", None)
    with pytest.raises(Exception, match=r"for_you could not be made with v \(SOURCE_MISSING"):
        await evaluate_version(core, "v")


@pytest.mark.parametrize(
    ("order", "for_you", "home", "cause"),
    [
        ("live", [0.01, 0.03], [-0.01, 0.01], ""),
        ("live", [-0.01, 0.05], [0.01, 0.02], "in for_you"),
        ("live", [0.0, 0.0], [0.0, 0.0], "in for_you"),
        ("live", [0.01, 0.03], [-0.02, -0.01], "in home"),
        ("hot", [0.01, 0.03], [-0.02, -0.01], ""),
    ],
)
def test_a_version_beats_an_order_only_beyond_doubt(order, for_you, home, cause):
    report = Evaluation("v", "default", "replay", 0, 0, 0)
    assert report.shortfall(order)
    for name, lead in (("for_you", for_you), ("home", home)):
        report.served[name] = ServedFeed(*[{}] * 6, {order: lead}, {}, {}, None, None)
    assert report.shortfall(order).partition(",")[0] == cause


async def test_a_version_beats_the_simple_orders_though_its_impressions_say_nothing_of_age(core, tmp_path):
    """Here a post is shown only in its first hours, so the model has no reason to prefer it to one of last week."""
    files = generate_community(tmp_path, accounts=100, posts=1500, seed=1, now=system_clock() - DAY)
    await import_files(core, {"follows": files.follows, "posts": files.posts, "events": files.events}, tmp_path)
    version = await train_version(core, "v", dataclasses.replace(QUICK, source=Source.IMPRESSIONS))
    await open_registry(core).publish(version, "engineer")
    report = await evaluate_version(core, "v", feed="for_you", most_engagements=150)
    assert report.served["for_you"].lost_at["first_stage"] < 0.15
    ndcg = report.served["for_you"].ndcg_at_10
    assert ndcg["model"] > max(ndcg["newest_first"], ndcg["hot"], ndcg["live"])

"""For any post, under any variant, the trace gives the verdict and the place that the served pages do."""

from contextlib import suppress
from random import Random

import grpc
import pytest

import homefeed
from feed_server.app.features import open_features
from homefeed import ACTION_HIDE, ACTION_IMPRESSION, ACTION_LIKE, AUDIENCE_FOLLOWERS, AUDIENCE_PUBLIC, Source
from homefeed.v1 import admin_pb2 as pb
from homefeed.v1.admin_pb2_grpc import AdminServiceStub
from homefeed.v1.experiment_pb2 import ApplyExperimentRequest, StopExperimentRequest
from homefeed.v1.experiment_pb2_grpc import ExperimentServiceStub
from tests.feed_server.experiments.files import experiment_file

AUTHORS = [f"author-{number}" for number in range(8)]
VARIANTS = [
    "ranked_candidates = 100",
    'order = "chronological"',
    "recommendation_share = 0",
    "ranked_candidates = 7, recommendation_share = 0.5, author_spread = 1",
    "author_limit = 2, conversation_limit = 1, exploration_share = 0.5, fresh_hours = 0, first_stage_blend = 1",
]


async def generate(app, chance):
    """A community in which each filter and mixing rule has something to do. Returns the posts, without reposts."""
    client, posts = app.client, []
    await client.batch_follow("viewer", AUTHORS[:5])
    await client.batch_follow(AUTHORS[0], AUTHORS[4:7])
    for _ in range(60):
        kind = chance.choice(["post"] * 4 + ["reply_to", "repost_of"]) if posts else "post"
        options = {} if kind == "post" else {kind: chance.choice(posts)}
        audience = chance.choice([AUDIENCE_PUBLIC] * 5 + [AUDIENCE_FOLLOWERS])
        with suppress(homefeed.NotFound, homefeed.FailedPrecondition):
            [post] = await app.post(chance.choice([*AUTHORS, AUTHORS[0], "viewer"]), audience=audience, **options)
            posts += [post] * (kind != "repost_of")
    for who, action in [("viewer", ACTION_IMPRESSION), ("viewer", ACTION_HIDE), (AUTHORS[1], ACTION_LIKE)] * 4:
        await client.record_events([homefeed.Event(viewer_id=who, post_id=chance.choice(posts), action=action)])
    for change, author in zip((client.mute, client.unfollow, client.show_less), chance.sample(AUTHORS, 3), strict=True):
        await change("viewer", author)
    await app.delivered([*posts, post])
    # Scores must stand still, so that two sessions have one order. The first ranked page makes the active posts from
    # the features, and they are made again every second or two, so the features must be final by then.
    await (await open_features(app.core)).updater.catch_up()
    await client.feed_page("viewer", page_size=5)
    app.clock.frozen = app.clock()
    return posts


@pytest.mark.parametrize("seed", range(3))
async def test_the_trace_agrees_with_the_pages(app, seed):
    posts, rules = await generate(app, chance := Random(seed)), set()
    async with grpc.aio.insecure_channel(app.address) as channel:
        admin, experiments = AdminServiceStub(channel), ExperimentServiceStub(channel)
        for variant in VARIANTS:
            name = f"test-{VARIANTS.index(variant)}"
            toml = experiment_file(name, "", control=0, new=(100, variant.replace(", ", "\n")))
            await experiments.ApplyExperiment(ApplyExperimentRequest(toml=toml))
            options = {chance.choice(["exclude_replies", "exclude_reposts", "exclude_recommendations"]): seed == 2}
            pages = await app.pages("viewer", page_size=7, **options)
            assert pages[0].assignments == {name: "new"}
            items = {item.post.post_id: item for page in pages for item in page.items}
            for post in posts:
                answer = await admin.TracePost(pb.TracePostRequest(viewer_id="viewer", post_id=post, **options))
                place = list(items).index(post) + 1 if post in items else 0
                assert (answer.shown, answer.position) == (post in items, place), (variant, answer)
                rules.add(answer.rule)
                if answer.stage != pb.STAGE_VISIBILITY and seed < 2:
                    why = await app.client.explain_post("viewer", post)
                    served = items.get(post, homefeed.FeedItem(source=Source.SOURCE_UNSPECIFIED))
                    assert (why.source, why.recommendation_reason) == (served.source, served.recommendation_reason)
            await experiments.StopExperiment(StopExperimentRequest(name=name))
    assert rules >= {"visibility", "hidden", "chronological", "recommendations", "ranked", "seen_last", "refresh"}

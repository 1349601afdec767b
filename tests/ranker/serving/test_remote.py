"""The ranker behind `RankerService`, over a socket."""

import asyncio
from dataclasses import asdict, replace

import msgspec
import numpy as np
import pytest

from feed_server.api.access.calls import calls_of
from feed_server.api.access.endpoint import Endpoint
from feed_server.api.grpc.ranker import RankerService
from feed_server.api.grpc.server import Listener
from feed_server.app.access import open_gate
from feed_storage.errors import Invalid, NotAllowed, NotFound, Unavailable
from feed_storage.records.changes import Change, Stale
from feed_storage.records.ranking_rows import rows_of
from homefeed.v1.ranker_pb2 import RankResponse
from ranker.ranking import RankerOverloaded, Ranking
from ranker.serving.remote import FAILURES_BEFORE_SKIPPING, RemoteRanker
from ranker.serving.wire import ranking_from_proto, ranking_to_proto
from tests.ranker.made import AGE, preferring, request_for, version_of, within
from tests.waiting import PATIENCE, eventually


class Hindered:
    """Passes calls to a real ranker, after a hindrance of the test's choosing."""

    def __init__(self, ranker):
        self.explain = ranker.explain
        self.ranker, self.hindrance, self.deadlines = ranker, None, []

    async def rank(self, request, deadline, **options):
        self.deadlines.append(deadline)
        if self.hindrance:
            await self.hindrance()
        return await self.ranker.rank(request, deadline, **options)


@pytest.fixture
def behind(local):
    return Hindered(local)


@pytest.fixture
async def connect(core, behind):
    def connect(store_id="store", patience=PATIENCE):
        remote = RemoteRanker(f"127.0.0.1:{listener.port}", store_id, patience)
        core.closing.push_async_callback(remote.close)
        return remote

    listener = Listener.bind(Endpoint(0))
    async with listener.serving(calls_of([RankerService(behind, "store", PATIENCE)]), await open_gate(core)):
        yield connect


async def test_it_answers_as_the_local_ranker_does_under_the_callers_deadline(local, behind, connect):
    remote, request = connect(), request_for(40)
    request.posts[5] = msgspec.structs.replace(request.posts[5], ancestors=(7, 8), target_author=request.viewer)
    request = replace(request, rows=rows_of(request.posts))
    options, deadline = {"version": "newest", "weights": {"like": 2}}, within(30)
    theirs = await remote.rank(request, deadline, **options)
    np.testing.assert_equal(asdict(theirs), asdict(await local.rank(request, deadline, **options)))
    assert behind.deadlines == [pytest.approx(deadline, abs=10)]

    one = replace(request, rows=request.rows[30:31], posts=())
    explanation = await remote.explain(one, **options)
    assert explanation == await local.explain(one, **options)
    assert explanation.score == theirs.scores[30]
    assert [(feature.name, feature.value) for feature in explanation.features] == [(AGE, 30)]


def test_an_answer_carries_the_versions_first_stage():
    ranking = Ranking("v", np.empty(0), (), np.empty((0, 0)), (), np.empty((0, 0)), False, {"age": -1.0}, 0.25)
    received = ranking_from_proto(ranking_to_proto(ranking), 0)
    assert (received.first_stage, received.first_stage_blend) == ({"age": -1.0}, 0.25)


async def test_refusals_come_through_and_do_not_count_as_failures(behind, connect):
    async def overloaded():
        raise RankerOverloaded("full")

    remote = connect()
    with pytest.raises(NotAllowed, match="another store"):
        await connect("other").rank(request_for(2), within(PATIENCE))
    with pytest.raises(NotFound):
        await remote.rank(request_for(2), within(PATIENCE), version="absent")
    with pytest.raises(Invalid, match="one post"):
        await remote.explain(request_for(2))
    with pytest.raises(Invalid, match="rows: 1,001 is over the limit"):
        await remote.rank(request_for(1001), within(PATIENCE))
    behind.hindrance = overloaded
    for _ in range(FAILURES_BEFORE_SKIPPING + 1):
        with pytest.raises(RankerOverloaded):
            await remote.rank(request_for(2), within(PATIENCE))


async def test_a_hung_ranker_is_skipped_until_a_probe_finds_it_well(behind, connect):
    remote, hurried = connect(patience=0.1), connect()
    behind.hindrance = asyncio.Event().wait
    for _ in range(FAILURES_BEFORE_SKIPPING):
        for ranker, seconds in [(remote, 0.1), (hurried, 0.01)]:
            with pytest.raises(TimeoutError):
                await ranker.rank(request_for(2), within(seconds))
    await remote.probe()
    assert not hurried.skipped
    with pytest.raises(Unavailable, match="skipped"):
        await remote.rank(request_for(2), within(PATIENCE))

    async def recovered():
        await remote.probe()
        return not remote.skipped

    behind.hindrance = None
    await eventually(recovered)
    assert (await remote.rank(request_for(2), within(PATIENCE))).model_version == "oldest"


@pytest.mark.parametrize("scores", [[], [1.0], [1.0, np.nan]])
def test_an_answer_that_cannot_order_the_posts_is_a_failure(scores):
    with pytest.raises(Unavailable):
        ranking_from_proto(RankResponse(scores=scores), posts=2)


async def test_it_reads_the_fields_of_the_posts_whose_rows_it_is_sent(core, connect, model_admin):
    request, distances = request_for(3), [5, 80, 40]
    posts = [
        msgspec.structs.replace(post, attributes=f'{{"km": {km}}}')
        for post, km in zip(request.posts, distances, strict=True)
    ]
    for post in posts:
        await core.store.posts.create(post, [], None, Change(post.id, Stale()))
    await model_admin.registry.publish(version_of("far", {"like": preferring(1, "post_number__km")}), "engineer")
    await model_admin.promote("far", "engineer")
    remote, request = connect(), replace(request, rows=rows_of(posts))

    async def ranked_by_distance():
        ranking = await remote.rank(request, within(PATIENCE))
        return ranking.model_version == "far" and ranking

    ranking = await eventually(ranked_by_distance)
    assert ranking.features[:, ranking.feature_names.index("post_number__km")].tolist() == distances
    assert ranking.scores.argsort().tolist() == [0, 2, 1]

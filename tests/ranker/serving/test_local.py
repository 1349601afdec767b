"""The ranker in the server's process."""

import asyncio
import threading
import time
from dataclasses import replace

import msgspec
import numpy as np
import pytest
from structlog.testing import capture_logs

from feed_server.api.grpc.models import ModelCalls
from feed_server.app.ranking import open_ranker
from feed_storage.errors import NotFound
from homefeed.v1.model_pb2 import GetShadowReportRequest
from ranker.ranking import RankerOverloaded
from ranker.registry.agreement import Agreement
from ranker.scoring.scorer import Scorer
from ranker.serving.executor import BoundedExecutor
from ranker.serving.loaded import MOST_LOADED
from ranker.serving.local import BACKLOG
from tests.in_process import replaced
from tests.ranker.made import AGE, preferring, request_for, version_of, within
from tests.waiting import PATIENCE, eventually


def rank(ranker, count=30, context=None, **options):
    return ranker.rank(request_for(count, context), within(PATIENCE), **options)


async def serves(ranker, name):
    async def it_does():
        return (await rank(ranker)).model_version == name

    await eventually(it_does)


async def test_it_scores_with_the_live_version_and_reads_only_its_features(local, model_admin):
    ranking = await rank(local)
    assert (ranking.model_version, ranking.head_names) == ("oldest", ("like",))
    assert (np.diff(ranking.scores) > 0).all()
    assert ranking.feature_names == tuple((await model_admin.registry.load("oldest")).manifest.features)
    assert ranking.features[:, ranking.feature_names.index(AGE)].tolist() == list(range(30))
    assert len((await rank(local, count=0)).scores) == 0


async def test_it_follows_promotion_and_rollback(local, model_admin):
    await model_admin.promote("newest", "engineer")
    await serves(local, "newest")
    assert (await rank(local)).scores.argmax() == 0
    await model_admin.roll_back("engineer")
    await serves(local, "oldest")


async def test_a_request_can_pin_a_version_or_change_the_weights(core, online, model_admin):
    names = [f"v{n}" for n in range(MOST_LOADED + 1)]
    for name in names:
        await model_admin.registry.publish(version_of(name, {"like": preferring(1, "context__hour")}), "engineer")
    local = await open_ranker(core, online)
    for name in [*names, names[0]]:
        ranking = await rank(local, 1, {"hour": "60"}, version=name)
        assert (ranking.model_version, ranking.feature_names[-1]) == (name, "context__hour")
        assert ranking.scores == pytest.approx([0.5])
    assert (await rank(local, weights={"like": -3})).scores == pytest.approx(-3 * (await rank(local)).scores)
    with pytest.raises(NotFound):
        await rank(local, version="absent")


async def test_a_bad_version_never_replaces_one_that_serves_even_after_a_restart(core, online, local, model_admin):
    file = next(core.settings.data_dir.glob("models/newest-*/like.txt"))
    file.write_text("damaged after its promotion was checked")
    with capture_logs() as logs:
        await model_admin.registry.ledger.change(
            "a",
            "promote",
            "newest",
            lambda state: msgspec.structs.replace(state, live="newest", earlier=("oldest",)),
        )
        await eventually(lambda: any(entry["event"] == "a model version can't be served" for entry in logs))
    assert (await rank(local)).model_version == "oldest"
    assert (await rank(await open_ranker(core, online))).model_version == "oldest"
    file.write_text(preferring(-1))
    await serves(local, "newest")


async def test_on_time_the_deadline_holds_while_scoring_burns_cpu(core, online, model_admin):
    head, first_tree = preferring(1).split("Tree=1")[0].split("Tree=0")
    heavy = head + f"Tree=0{first_tree}" * 3000 + "end of trees\n"
    await model_admin.registry.publish(version_of("heavy", {"like": heavy}), "engineer")
    await model_admin.promote("heavy", "engineer")
    local, request = await open_ranker(core, online), request_for(100)
    # Rows are read once for each distinct post, so this adds to the scoring far more than to the reading.
    request = replace(request, rows=np.tile(request.rows, 50), posts=())
    await local.rank(request, within(PATIENCE))

    patient = asyncio.create_task(local.rank(request, within(PATIENCE)))
    await asyncio.sleep(0)
    with pytest.raises(TimeoutError):
        await local.rank(request, within(0.02))
    assert not patient.done()
    assert (await patient).model_version == "heavy"


async def test_on_time_though_a_quick_model_never_lets_a_timer_fire(local):
    request, scores = request_for(2), Scorer.finite_scores
    for _ in range(3):
        await local.rank(request, within(PATIENCE))
    deadline = time.monotonic() + 0.2

    def late(*arguments):
        assert threading.current_thread() is threading.main_thread()
        while time.monotonic() < deadline + 0.1:
            pass
        return scores(*arguments)

    with replaced(Scorer, "finite_scores", late), pytest.raises(TimeoutError):
        await local.rank(request, within(0.2))


async def test_requests_past_the_backlog_are_turned_away(local):
    outcomes = await asyncio.gather(*(rank(local, 2) for _ in range(BACKLOG + 5)), return_exceptions=True)
    assert sum(isinstance(outcome, RankerOverloaded) for outcome in outcomes) == 5
    assert (await rank(local)).model_version == "oldest"


async def test_abandoned_work_keeps_its_place_until_it_ends():
    executor, began, release = BoundedExecutor("test", threads=1, backlog=1), threading.Event(), threading.Event()
    abandoned = asyncio.create_task(executor.run(lambda: (began.set(), release.wait(PATIENCE))))
    await eventually(began.is_set)
    abandoned.cancel()
    await asyncio.wait([abandoned])
    with pytest.raises(RankerOverloaded):
        await executor.run(lambda: True)
    release.set()
    await eventually(lambda: executor.run(lambda: True), ignoring=RankerOverloaded)
    executor.close()


async def test_a_shadow_is_compared_unseen_and_afresh_for_each_version(local, model_admin):
    async def compared():
        assert (await rank(local, context={"hour": "3"})).model_version == "oldest"
        report = await ModelCalls(model_admin).GetShadowReport(GetShadowReportRequest())
        return report.sessions and report

    await model_admin.start_shadow("newest", 1, "engineer")
    report = await eventually(compared)
    assert (report.top_10_overlap, report.rank_correlation, report.failed) == (0, -1, 0)
    assert 0 < report.latency_p50_ms <= report.latency_p99_ms

    alike = version_of("alike", {"like": preferring(1), "click": preferring(1, "context__hour")})
    await model_admin.registry.publish(alike, "engineer")
    await model_admin.start_shadow("alike", 1, "engineer")
    report = await eventually(compared)
    assert (report.name, report.top_10_overlap, report.rank_correlation) == ("alike", 1, 1)


def test_latency_quantiles_are_within_a_tenth():
    total, scores = Agreement(run=1), np.arange(2.0)
    for milliseconds in range(1, 101):
        total = total.plus(Agreement.of_session(1, scores, scores, milliseconds / 1000))
    assert [total.latency_ms(0.5), total.latency_ms(0.99)] == pytest.approx([50, 99], rel=0.1)

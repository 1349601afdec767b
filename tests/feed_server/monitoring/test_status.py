import asyncio
from dataclasses import asdict, replace

import grpc
import pytest

from feed_server.app.features import open_features, open_online
from feed_server.app.monitoring import read_status
from feed_server.app.ranking import open_model_admin
from feed_server.app.workers import catch_up
from feed_server.meters import Meters
from feed_server.monitoring.backlog import Backlog, LagWatch
from feed_server.monitoring.board import WINDOW, Reporter, Summary, read_summaries
from feed_server.monitoring.feature_report import measure_features
from feed_server.monitoring.status import Latency, status_of
from feed_storage.activity.contract import ARCHIVE
from feed_storage.errors import Unavailable
from feed_storage.records.clock import DAY, MINUTE
from homefeed.v1 import status_pb2 as pb
from homefeed.v1.status_pb2_grpc import StatusServiceStub
from tests.feature_store.community import found_community
from tests.feed_storage.activity.records import ends_of, page
from tests.in_process import MovableClock, replaced, running
from tests.ranker.made import AGE, preferring, version_of
from tests.serving import Server
from tests.waiting import eventually


@pytest.fixture
async def app(tmp_path):
    async with running(tmp_path / "data") as app:
        yield app


@pytest.fixture
async def stub(app):
    async with grpc.aio.insecure_channel(app.address) as channel:
        yield StatusServiceStub(channel)


def status_with(meters, roles=("server", "worker"), **backlog):
    summary = Summary("host:1", roles, 0, 0, "", meters.read(), meters.read(), 60)
    return status_of(
        Backlog(store_up=True, redis_up=True, activity_log_up=True, **backlog), [summary], 0, "default", 0.08, 100_000
    )


async def test_status_adds_up_all_processes(app, stub):
    await app.client.follow("viewer", "author")
    await app.delivered(await app.post("author", 3))
    await app.feed("viewer")
    other = Meters()
    other.count(("pages", "ranked", "older", "tag"), 7)
    other.count(("degradations", "ranker_timeout", "tag"), 2)
    other.time(("stage_seconds", "rank"), 60)
    await Reporter(app.core.redis, app.clock, "elsewhere:1", ["server"], other.read).post()

    status = await stub.GetStatus(pb.GetStatusRequest(include_features=True))
    assert [process.roles for process in status.processes] == [["server", "worker"], ["server"]]
    assert (status.model_version, status.served_versions) == ("default", {"default": 1, "older": 7})
    assert status.served_feeds["tag"] == 7 and status.served_feeds["home"] >= 2
    assert status.degradations["ranker_timeout"] == 2
    assert (status.ranking_latency.count, status.ranking_latency.share_late) == (2, 0.5)
    assert "50% of rankings took over 10,000 ms." in status.problems
    assert status.calls["OK"] >= 6 and status.page_latency.count >= 2 and 0 < status.cache_hit_share["graphs"] < 1
    assert "post_stats__likes" in [feature.name for feature in status.features]
    assert not status.HasField("suggested_celebrity_threshold")

    shown = (await asyncio.to_thread(Server(app.core.settings.data_dir).run, "status")).stdout
    assert "elsewhere:1 (server)" in shown and "7 older" in shown and "2 ranker_timeout" in shown


async def test_dead_letters_are_listed_and_retried_and_status_outlives_the_store(app, stub):
    outbox = app.core.store.outbox

    async def nothing(*_):
        pass

    async def down():
        raise Unavailable("the store is down")

    with replaced(outbox, "finish", nothing):
        [post] = await app.post("author")
        await outbox.bury(post, "it broke")
        listed = await stub.ListDeadLetters(pb.ListDeadLettersRequest())
        assert listed.dead_letters == [pb.DeadLetter(post_id=post, author_id="author", cause="it broke")]
        assert (await stub.GetStatus(pb.GetStatusRequest())).dead_letters == listed.total == 1
        with pytest.raises(grpc.aio.AioRpcError, match="NOT_FOUND"):
            await stub.RetryDeadLetters(pb.RetryDeadLettersRequest(post_ids=[post, 5]))
        assert (await stub.RetryDeadLetters(pb.RetryDeadLettersRequest())).retried == 1

    async def is_delivered():
        status = await stub.GetStatus(pb.GetStatusRequest())
        return not (status.dead_letters or status.unfinished_changes)

    await eventually(is_delivered)
    with replaced(outbox, "size", down):
        status = await stub.GetStatus(pb.GetStatusRequest())
    assert not status.store_up and status.calls["NOT_FOUND"] == 1 and "store" in status.problems[0]


async def test_a_built_in_feature_is_stale_only_while_events_wait_for_it(core):
    await found_community(core)
    await catch_up(core)
    features = await open_features(core)
    for age, events_wait, is_stale in [(0, True, False), (DAY, False, False), (DAY, True, True)]:
        now = await features.updater.latest_event() + age
        reports = await measure_features(core.store, core.blobs, features.online, features.updater, now, events_wait)
        assert {report.stale for report in reports} == {is_stale}


async def test_a_summary_forgets_after_five_minutes_and_leaves_with_its_process(redis):
    meters, clock = Meters(), MovableClock(frozen=10**12)
    reporter = Reporter(redis, clock, "host:1", ["server"], meters.read)
    for _ in range(60):
        clock.frozen += 10_000
        meters.count(("calls", "GetFeed", "OK"))
        await reporter.post()
    [summary] = await read_summaries(redis)
    assert (summary.totals.counts("calls"), summary.recent.counts("calls")) == ({"GetFeed": 60}, {"GetFeed": 30})
    assert summary.recent_seconds * 1000 == WINDOW and await redis.call("TTL", redis.keys.summary % b"host:1") > 0
    await reporter.leave()
    assert await read_summaries(redis) == []


def test_percentiles_follow_the_times():
    meters = Meters()
    for milliseconds in range(1, 301):
        meters.time(("page_seconds",), milliseconds / 1000)
    timed = Latency.of(meters.read().buckets("page_seconds"), 0.2)
    assert (timed.count, timed.p50_ms, timed.p99_ms, round(timed.share_late, 2)) == (300, 150, 297, 0.33)


def test_the_threshold_is_what_one_worker_reaches_in_half_the_promise():
    meters = Meters()
    for queue, appends, seconds in (("small", 5000, 1), ("large", 123_456, 2)):
        meters.count(("fan_out_appends", queue), appends)
        meters.count(("fan_out_busy_seconds", queue), seconds)
    status = status_with(meters)
    assert (status.appends_per_second, status.suggested_celebrity_threshold, status.problems) == (61_728, 150_000, [])
    for queue in ("small", "large"):
        meters.count(("fan_out_busy_seconds", queue), 1000)
    assert status_with(meters).suggested_celebrity_threshold == 2000


def test_servers_without_a_worker_are_a_problem():
    problems = status_with(Meters(), ("server",), queue_lag_seconds=12).problems
    assert problems == ["No worker is running: start `homefeed worker`.", "Delivery is 12 s behind."]


async def test_a_live_version_that_a_server_cannot_load_is_a_problem_until_the_rollback(app, stub):
    async def problems():
        return [each for each in (await stub.GetStatus(pb.GetStatusRequest())).problems if "Version own" in each]

    async def is_well():
        return not await problems()

    # As if it were promoted by a command that has the feature repository, which this server lacks.
    elsewhere = open_online(app.core)
    model_admin, listing = open_model_admin(app.core, elsewhere), elsewhere.listing(AGE)
    await model_admin.registry.publish(version_of("own", {"like": preferring(1, "author_quality__score")}), "engineer")
    with replaced(elsewhere, "listing", lambda name: replace(listing, type="Float32")):
        await model_admin.promote("own", "engineer")
    [problem] = await eventually(problems)
    assert all(part in problem for part in ("default ranks instead", "author_quality__score", "HOMEFEED_FEATURE_REPO"))
    assert problem in (await asyncio.to_thread(Server(app.core.settings.data_dir).report, "status"))["problems"]
    await model_admin.roll_back("engineer")
    await eventually(is_well)


async def test_status_names_why_redis_and_the_feature_repository_cannot_be_used(tmp_path):
    absent = tmp_path / "absent"
    settings = {"redis_url": f"unix://{absent}", "feature_repo": absent}
    async with running(tmp_path / "data", **settings) as app, grpc.aio.insecure_channel(app.address) as channel:
        problems = "\n".join((await StatusServiceStub(channel).GetStatus(pb.GetStatusRequest())).problems)
    assert "can't connect to Redis" in problems and f"The feature repository {absent} can't be read" in problems


def test_a_group_is_behind_by_how_long_a_record_has_waited_and_not_by_how_many_wait():
    watch = LagWatch()

    def problems(minute, stuck_at):
        written = 100_000 * (minute + 1)
        committed = {"archive": written - 90_000, "features": stuck_at}
        lags = {group: written - records for group, records in committed.items()}
        return watch.problems(Backlog(activity_lag=lags, activity_committed=committed), minute * MINUTE)

    assert [problems(minute, 5) for minute in range(6)] == [[]] * 6
    assert problems(6, 5) == ["The consumer group features is over 6 minutes behind in the activity log."]
    assert problems(7, 799_999) == []


async def test_status_has_each_groups_lag_and_counts_what_was_set_aside(core):
    await core.activity.append([page(7, [1]), page(7, [2])])
    unreadable = "INSERT INTO activity_log (actor, record) VALUES (7, x'00')"
    await core.store.database.write(lambda db: db.execute(unreadable).fetchall())
    consumer = core.activity.consumer(ARCHIVE)
    await consumer.commit(ends_of(await consumer.read(9)))
    status = pb.GetStatusResponse(**asdict(await read_status(core)))
    assert status.activity_lag == {"features": 3, "upkeep": 3, "archive": 0}
    assert (status.activity_committed["archive"], status.events_awaiting_features) == (3, 3)
    assert (status.records_set_aside, status.problems) == (1, [])

    async def down():
        raise Unavailable("the log is down")

    with replaced(core.activity, "lags", down):
        status = await read_status(core)
    assert status.store_up and not status.activity_log_up
    assert [problem.split(":")[0] for problem in status.problems] == ["The activity log does not answer"]

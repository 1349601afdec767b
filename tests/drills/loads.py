"""The drills whose fault is too much work. Their figures mean something only on a quiet machine."""

import asyncio
from collections import Counter
from statistics import quantiles
from time import monotonic

import grpc
import psutil

from homefeed.v1.feed_pb2 import GetFeedRequest
from homefeed.v1.status_pb2 import GetStatusRequest
from homefeed.v1.status_pb2_grpc import StatusServiceStub
from tests.drills.ledger import FRESH_SECONDS, Session
from tests.waiting import eventually

_STAR, _FOLLOWERS = "star", 30_000
_SURGE, _SURGE_SECONDS, _FAST_POST_SECONDS = 4, 4, 0.25
_OVERLOAD, _PEAK_SECONDS, _OVERLOAD_SECONDS, _CALLERS = 3, 4, 12, 16
# An answer is good if it is a page, and comes within this time.
_GOOD_SECONDS = 1
_FLAT = 1.1


def import_crowd(deployment):
    follows = deployment.folder / "follows.csv"
    follows.write_text("follower_id,followee_id\n" + "".join(f"crowd-{n},{_STAR}\n" for n in range(_FOLLOWERS)))
    deployment.command("import", "--follows", follows)


async def posts_surge(drill):
    traffic, patience = drill.traffic, drill.deployment.patience
    # The last follower to be reached. Reading gives them a stored feed, which only delivery then adds to.
    await traffic.follow("fan", _STAR)
    await drill.until_healthy()
    await traffic.page(Session("fan"))

    async def post():
        sent = monotonic()
        await traffic.post(_STAR)
        return monotonic() - sent

    async with grpc.aio.insecure_channel(drill.deployment.servers[0].address) as channel:

        async def status():
            return await StatusServiceStub(channel).GetStatus(GetStatusRequest())

        began, burst = monotonic(), 40
        await asyncio.gather(*(post() for _ in range(burst)))
        await drill.until_healthy()
        capacity = burst / (monotonic() - began)
        times, rate = await _at_rate(post, _SURGE * capacity, _SURGE_SECONDS)
        ended, before = monotonic(), await status()
        small = await traffic.post(traffic.authors[0])

        async def has_arrived():
            page = await drill.clients[0].feed_page(traffic.viewers[0], since_id=traffic.ledger.posts[small].id - 1)
            return small in [item.post.external_id for item in page.items]

        await eventually(has_arrived)
        overtaking, ahead = monotonic() - ended, (await status()).queued_jobs["large"]
        await drill.recover(ended)
        after = await status()
    slowest = quantiles(times, n=100)[-1]
    drill.also(f"{rate:.0f} posts a second against {capacity:.0f} delivered", rate > 0.9 * _SURGE * capacity)
    failed = sum(post.author == _STAR and not post.id for post in traffic.ledger.posts.values())
    is_fast = slowest < _FAST_POST_SECONDS * patience and not failed
    drill.also(f"posting took {slowest * 1000:.0f} ms at p99, and {failed} failed", is_fast)
    lags = f"{before.queue_lag_seconds:.1f} s to {after.queue_lag_seconds:.1f} s"
    drill.also(f"the lag drained from {lags}", after.queue_lag_seconds < patience and not after.queued_jobs["large"])
    drill.also(f"a small fan-out passed {ahead} large ones in {overtaking:.1f} s", ahead and overtaking < FRESH_SECONDS)


async def overload(drill):
    """All of it goes to one server, as first pages. Answers are not parsed, so that the caller can keep up."""
    server, answers = drill.deployment.servers[0], Counter()
    asked = [GetFeedRequest(viewer_id=viewer).SerializeToString() for viewer in drill.traffic.viewers]
    memory = psutil.Process(server.process.pid).memory_info
    async with grpc.aio.insecure_channel(server.address) as channel:
        get_feed = channel.unary_unary("/homefeed.v1.FeedService/GetFeed")

        async def call():
            reply = get_feed(asked[answers.total() % len(asked)], timeout=_GOOD_SECONDS * drill.deployment.patience)
            answers[(await reply.code()).name] += 1

        async def call_until(end):
            while monotonic() < end:
                await call()

        began = monotonic()
        await asyncio.gather(*(call_until(began + _PEAK_SECONDS) for _ in range(_CALLERS)))
        peak = answers["OK"] / (monotonic() - began)
        answers.clear()
        began = monotonic()
        loading = asyncio.create_task(_at_rate(call, _OVERLOAD * peak, _OVERLOAD_SECONDS))
        await asyncio.sleep(_OVERLOAD_SECONDS / 3)
        early = memory().rss
        _, rate = await loading
        good, late = answers["OK"] / (monotonic() - began), memory().rss
    await drill.recover()
    drill.also(f"{rate:.0f} calls a second against a peak of {peak:.0f}", rate > 0.9 * _OVERLOAD * peak)
    drill.also(f"{good:.0f} good answers a second, {good / peak:.0%} of the peak: {dict(answers)}", good > 0.8 * peak)
    drill.also(f"memory went from {early >> 20} MB to {late >> 20} MB", late < _FLAT * early)


async def _at_rate(call, rate, seconds):
    """Calls on schedule, however slow the answers. Returns them, and the rate that was really offered."""
    began, calls = monotonic(), []
    async with asyncio.TaskGroup() as group:
        while len(calls) < int(rate * seconds):
            await asyncio.sleep(0.005)
            due = int(rate * min(monotonic() - began, seconds))
            calls += [group.create_task(call()) for _ in range(due - len(calls))]
        offered = len(calls) / (monotonic() - began)
    return [each.result() for each in calls], offered

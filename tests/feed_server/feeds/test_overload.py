import asyncio
from collections import Counter
from contextlib import nullcontext, suppress

import pytest

import homefeed
from feed_server.app.features import open_features
from feed_server.app.ranking import open_ranker
from feed_server.app.reading import open_reading
from feed_server.app.writing import open_writing
from feed_server.community.posts.writing import Draft
from feed_server.feeds.overload import Pressure, Shed
from feed_server.feeds.request import Degradation, FeedRequest
from feed_storage.errors import Exhausted
from tests.in_process import running
from tests.waiting import eventually


async def test_pressure_takes_recommendations_then_ranking_and_only_then_refuses(core):
    writing, features = await open_writing(core), await open_features(core)
    reading = await open_reading(core, writing.cursors, features, await open_ranker(core, features.online))
    await writing.ties.follow("viewer", "friend")
    for author in ("friend", "stranger"):
        await writing.posts.create(Draft(author, "text"), "")

    async def served(shed):
        reading.pressure.shed = shed
        page = await reading.runner.get_feed(FeedRequest("viewer", peek=True))
        degradations = set(page.degradations) - {Degradation.DELIVERY_DELAYED}
        return {item.post.post.author_id for item in page.items}, page.is_ranked, degradations

    shed = {Degradation.RECOMMENDATIONS_SHED}
    assert await served(Shed.NOTHING) == ({"friend", "stranger"}, True, set())
    assert await served(Shed.RECOMMENDATIONS) == ({"friend"}, True, shed)
    assert await served(Shed.RANKING) == ({"friend"}, False, shed | {Degradation.RANKER_OVERLOADED})
    with pytest.raises(Exhausted):
        await served(Shed.REQUESTS)


async def hold(pressure, entered, release, from_store=False):
    pressure.admit()
    async with pressure.turn_at_store() if from_store else nullcontext():
        entered.append(True)
        await release.wait()


async def test_a_queue_is_noticed_while_pages_are_handled_one_at_a_time(monkeypatch):
    now, pressure, steps = [0.0], Pressure(1), []
    monkeypatch.setattr("feed_server.feeds.overload.monotonic", lambda: now[0])

    async def behind(pages, seconds_each):
        for _ in range(pages):
            now[0] += seconds_each
            with suppress(Exhausted):
                pressure.admit()
            steps.append(pressure.shed)

    await behind(1, 0)
    assert not await pressure.measure(lambda: behind(2, 5)), "a stall is no overload"
    assert await pressure.measure(lambda: behind(100, 1 / 64))
    assert Counter(steps[3:]) == {Shed.NOTHING: 16, Shed.RECOMMENDATIONS: 16, Shed.RANKING: 32, Shed.REQUESTS: 36}
    assert not await pressure.measure(lambda: behind(0, 0))


async def test_without_redis_few_pages_read_the_store_at_once_and_the_line_is_bounded():
    pressure, entered, release = Pressure(1), [], asyncio.Event()
    pages = asyncio.gather(*(hold(pressure, entered, release, True) for _ in range(300)), return_exceptions=True)
    await eventually(lambda: entered)
    assert len(entered) == 8
    release.set()
    assert sum(isinstance(outcome, Exhausted) for outcome in await pages) == 300 - len(entered) == 36


async def test_the_probe_waits_in_the_same_queue_as_feeds(tmp_path, monkeypatch):
    monkeypatch.setattr("feed_server.app.serving.PROBE_SECONDS", 0.002)
    async with running(tmp_path, longest_wait_ms=1) as app:
        answers = await asyncio.gather(*(app.client.feed_page("viewer") for _ in range(600)), return_exceptions=True)
        assert {type(answer).__name__ for answer in answers} == {"GetFeedResponse", "ResourceExhausted"}
        await eventually(lambda: app.client.feed_page("viewer"), ignoring=homefeed.ResourceExhausted)

"""The open-loop load, and `homefeed bench`, against a real server."""

import asyncio
import json

import pytest

from feed_server.feeds.runner import FeedRunner
from feed_storage.errors import Unavailable
from feed_tools.simulation.load import MIX, Load, connections
from feed_tools.simulation.load_population import Population
from feed_tools.simulation.load_steps import Step, highest_rate, verdict
from ranker.serving.local import LocalRanker
from tests.in_process import replaced, running
from tests.serving import Server
from tests.waiting import PATIENCE


@pytest.fixture
async def app(tmp_path):
    async with running(tmp_path / "data") as app:
        yield app


@pytest.fixture
async def load(app):
    async with connections(app.address, 2, timeout=PATIENCE) as clients:
        load = Load(clients, await Population.generate(clients[0], 6))
        await load.warm()
        yield load


async def unavailable(*_, **__):
    raise Unavailable("down")


async def test_a_step_makes_every_kind_of_call_and_follows_posts_to_a_feed(load):
    step = await load.step(100, 0.4)
    assert set(step.calls) == set(MIX)
    assert len(step.latencies) == step.calls.total()
    assert step.pages == step.calls["first_page"] + step.calls["later_page"]
    assert not step.errors
    assert step.arrivals


async def test_fallbacks_and_errors_are_counted_and_end_the_rise(load):
    with replaced(LocalRanker, "rank", unavailable):
        steps = [step async for step in load.rising(50, 10_000, 0.2)]
    assert [step.rate for step in steps] == [50, 70]
    assert all(step.fallbacks >= step.calls["first_page"] > 0 for step in steps)
    assert highest_rate(steps) is None
    with replaced(FeedRunner, "get_feed", unavailable), pytest.MonkeyPatch.context() as patch:
        patch.setitem(MIX, "post", 0)
        step = await load.step(50, 0.2)
    assert step.errors == {"Unavailable": step.pages}


async def test_calls_go_out_while_earlier_ones_are_unanswered(load):
    page, gate, arrived = FeedRunner.get_feed, asyncio.Event(), []

    async def after_ten(reader, request):
        arrived.append(request)
        if len(arrived) == 10:
            gate.set()
        await gate.wait()
        return await page(reader, request)

    with replaced(FeedRunner, "get_feed", after_ten):
        step = await load.step(100, 0.3)
    assert gate.is_set()
    assert not step.errors


@pytest.mark.parametrize(
    ("facts", "is_met"),
    [
        ({}, True),
        ({"latencies": [0.01] * 99 + [9]}, True),
        ({"latencies": [0.01] * 98 + [0.2] * 2}, False),
        ({"arrivals": [0.1, 5.1]}, False),
        ({"fallbacks": 1}, True),
        ({"fallbacks": 2}, False),
        ({"pages": 0}, False),
    ],
)
def test_a_rate_must_meet_all_three_conditions(facts, is_met):
    step = Step(100, 1, **{"latencies": [0.01], "arrivals": [0.1], "pages": 2000} | facts)
    assert step.is_met is is_met
    assert verdict([step]).startswith("The highest rate" if is_met else "No rate")


async def test_bench_runs_on_generated_data_and_refuses_real_data(app, tmp_path):
    options = ("--server", app.address, "--accounts", 4, "--rate", 20, "--max-rate", 20, "--seconds", 0.5)
    command = Server(tmp_path / "elsewhere").run
    [step] = json.loads((await asyncio.to_thread(command, "bench", *options, "--json")).stdout)["steps"]
    assert step["pages"] > 0
    assert step["errors"] == {}

    await app.client.follow("viewer", "author")
    refused = await asyncio.to_thread(command, "bench", *options, "--accounts", 5, check=False)
    assert refused.returncode == 1
    assert "holds real data" in " ".join(refused.stderr.split())
    assert not await app.core.store.accounts.numbers(["generated-load-4"])

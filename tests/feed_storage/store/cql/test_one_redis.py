"""The processes of a CQL store are kept on one Redis. Each data directory here stands for a machine."""

from contextlib import AsyncExitStack

import pytest

from feed_server.app.core import open_core
from feed_server.app.settings import Settings
from feed_server.app.writing import open_writing
from feed_storage.errors import Conflict
from feed_storage.store import redis_claim
from feed_storage.store.redis_claim import RedisClaim
from tests.in_process import held
from tests.redis_servers import RedisServer
from tests.waiting import PATIENCE, PATIENT, eventually


@pytest.fixture
def machine(cql_settings, tmp_path, monkeypatch):
    monkeypatch.setattr("feed_server.app.core.RENEW_SECONDS", 0.05)

    def machine(name, *, others_stopped=False, **settings):
        monkeypatch.setattr(redis_claim, "ABANDONED_SECONDS", 0 if others_stopped else PATIENCE)
        return open_core(Settings(data_dir=tmp_path / name, **cql_settings | PATIENT | settings))

    return machine


async def is_suspended(core):
    return (await core.caches.profiles.one((await core.caches.accounts.intern(["ada"]))["ada"])).suspended


async def suspend(core):
    await (await open_writing(core)).accounts.update("ada", {"suspended": True})


async def test_a_second_redis_is_refused_and_the_same_one_is_not(machine):
    async with machine("one"):
        with pytest.raises(Conflict, match="set HOMEFEED_REDIS_URL"):
            async with machine("other"):
                pass
        async with machine("one") as beside:
            assert beside.redis.is_trusted
    async with machine("one") as restarted:
        assert restarted.redis.is_trusted


@pytest.fixture
def shared(tmp_path):
    with RedisServer(tmp_path / "redis") as server:
        yield server


async def test_a_redis_that_the_store_comes_back_to_is_not_believed(machine, shared):
    async with machine("one", redis_url=shared.url) as core:
        assert not await is_suspended(core)
    async with machine("other", others_stopped=True) as core:
        await suspend(core)
    async with machine("one", redis_url=shared.url, others_stopped=True) as core:
        assert core.redis.is_trusted and await is_suspended(core)


async def test_a_process_that_hung_leaves_its_redis_until_the_other_has_stopped(machine, monkeypatch):
    async with machine("one") as hung:
        assert not await is_suspended(hung)
        async with AsyncExitStack() as stack:
            with held(RedisClaim, "renew") as waiting:
                await waiting.wait()
                other = await stack.enter_async_context(machine("other", others_stopped=True))
                monkeypatch.setattr(redis_claim, "ABANDONED_SECONDS", PATIENCE)
            await suspend(other)
            await eventually(lambda: "HOMEFEED_REDIS_URL" in hung.redis.fault)
            assert not hung.redis.is_trusted and await is_suspended(hung)
        monkeypatch.setattr(redis_claim, "ABANDONED_SECONDS", 0)
        await eventually(lambda: hung.redis.is_trusted)
        assert await is_suspended(hung)

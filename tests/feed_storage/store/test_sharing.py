"""Many processes divide the work on one outbox."""

from contextlib import closing

import pytest

from feed_server.workers.delivery.sharing import Reading, RelayGroup, SharedReadings
from feed_storage.records.changes import Share
from feed_storage.redis.client import Redis
from feed_storage.redis.keys import Keys
from tests.redis_servers import RedisServer
from tests.waiting import PATIENCE, eventually


@pytest.fixture
def redis_url(tmp_path):
    with RedisServer(tmp_path / "redis") as server:
        yield server.url


@pytest.fixture
async def redis(redis_url):
    with closing(Redis(redis_url, Keys("test"), PATIENCE)) as redis:
        await redis.check()
        yield redis


async def test_each_change_is_in_one_share(store, act):
    posts = []
    for act.generator in (0, 1, 2, 3, 130, 895):
        posts.append((await act.post()).id)
    shares = [(await store.outbox.pending(9, share=Share(rank, 3))).tolist() for rank in range(3)]
    assert shares == [[posts[0], posts[3]], [posts[1], posts[5]], [posts[2], posts[4]]]


async def test_relays_divide_the_outbox_and_take_over_from_one_that_is_gone(redis):
    relays = [RelayGroup(redis) for _ in range(3)]

    async def is_divided():
        for relay in relays:
            await relay.renew()
        return sorted(relay.share for relay in relays) == [Share(rank, len(relays)) for rank in range(len(relays))]

    await eventually(is_divided)
    relays.pop()
    await eventually(is_divided)


async def test_processes_use_a_recent_reading_of_another_and_never_an_old_one(redis, clock):
    one, other = SharedReadings(redis, clock), SharedReadings(redis, clock)

    async def settled_for(process, own):
        async def read():
            return Reading(clock(), own, 0)

        return (await process.latest(read)).settled

    async def is_shared():
        return await settled_for(one, 1) == await settled_for(other, 2)

    await eventually(is_shared)
    clock.now += 1000
    assert await settled_for(other, 3) == 3
    redis.close()
    assert await settled_for(one, 4) == 4

"""The mirror spares Redis, and is never older than the last catching up, whoever changes what and however."""

import asyncio
from contextlib import asynccontextmanager, closing, suppress

import pytest

from feed_storage.errors import NotAllowed
from feed_storage.redis import mirrored
from feed_storage.redis.client import Redis
from feed_storage.redis.connection import Connection, RedisDown
from feed_storage.redis.keys import Keys
from feed_storage.redis.mirrored import Kind, get_catching_up, get_mirrored, prefetch
from feed_storage.redis.slots import slot_of
from tests.in_process import held, replaced
from tests.redis_servers import RedisCluster, RedisServer
from tests.waiting import eventually

KIND = Kind(b"value:%d", int, 60)
NUMBERS = range(30)
ZEROS, ONES = dict.fromkeys(NUMBERS, 0), dict.fromkeys(NUMBERS, 1)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with RedisCluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture
def single(tmp_path):
    with RedisServer(tmp_path) as server:
        yield server


@pytest.fixture(params=["single", "cluster"])
def url(request):
    return request.getfixturevalue(request.param).url


@asynccontextmanager
async def connected(url, mirror_bytes=2**20):
    with closing(Redis(url, Keys("test"), 10, mirror_bytes)) as redis:
        await reconnect(redis)
        yield redis


async def reconnect(redis):
    async def is_trusted():
        await redis.check()
        return redis.is_trusted

    await eventually(is_trusted, ignoring=RedisDown)


async def write(url, values):
    """As another process would."""
    async with connected(url, 0) as other:
        await asyncio.gather(*(other.call("SET", KIND.template % number, value) for number, value in values.items()))


async def read(redis, kind=KIND):
    with suppress(RedisDown):
        await get_catching_up(redis, [b"viewer"])
    [found] = await get_mirrored(redis, [(kind, NUMBERS)])
    return found


async def read_unaided(redis):
    """What the mirror has."""
    with replaced(Connection, "queue", None):
        return await read(redis)


async def test_values_are_read_once_and_again_after_each_change(url):
    await write(url, ZEROS)
    async with connected(url) as redis:
        assert await read(redis) == await read_unaided(redis) == ZEROS
        for value in range(1, 4):
            await write(url, {number: value for number in NUMBERS if number % 2})
            assert await read(redis) == {number: number % 2 * value for number in NUMBERS}
        await redis.delete([KIND.template % number for number in NUMBERS[1:]])
        assert await get_mirrored(redis, [(KIND, NUMBERS)]) == [{0: 0}]


async def test_prefetched_values_come_with_the_next_command_and_are_tracked(url):
    await write(url, ZEROS)
    async with connected(url) as redis:
        prefetch(redis, [(KIND, NUMBERS)])
        assert await read_unaided(redis) == ZEROS
        await write(url, ONES)
        assert await read(redis) == ONES


async def test_a_value_that_is_unreadable_fails_its_reader_alone(single):
    await write(single.url, ZEROS | {7: "seven"})
    async with connected(single.url) as redis:
        with pytest.raises(ValueError, match="seven"):
            await read(redis)
        assert await get_mirrored(redis, [(KIND, [8])]) == [{8: 0}]


async def test_a_change_that_overtakes_a_slow_reader_is_not_lost(url):
    await write(url, ZEROS)
    async with connected(url) as redis:
        with held(mirrored, "_replies") as waiting:
            slow = asyncio.create_task(read(redis))
            await waiting.wait()
            await write(url, ONES)
            await get_catching_up(redis, [b"viewer"])
        await slow
        assert await read(redis) == ONES


async def test_nothing_outlasts_a_flush_a_lost_connection_or_a_silent_redis(single):
    async with connected(single.url) as redis:
        await write(single.url, ZEROS)
        assert await read(redis) == ZEROS
        single.call("FLUSHALL")
        assert await read(redis) == {}

        await write(single.url, ZEROS)
        assert await read(redis) == ZEROS
        single.call("CLIENT", "KILL", "TYPE", "normal")
        await write(single.url, ONES)
        await reconnect(redis)
        assert await read(redis) == ONES

        redis.topology.nodes[0].distrust()
        with pytest.raises(RedisDown):
            await read(redis)


async def test_a_key_that_moves_to_another_node_is_followed_there(cluster):
    await write(cluster.url, ZEROS)
    async with connected(cluster.url) as redis:
        assert await read(redis) == ZEROS
        slot = slot_of(KIND.template % 0)
        target = next(node for node in cluster.running if node.is_primary and node is not cluster.owner(slot))
        finish = cluster.begin_moving(slot, target)
        for value in (1, 2):
            await write(cluster.url, {0: value})
            assert await read(redis) == ZEROS | {0: value}
        finish()
        for value in (3, 4):
            await write(cluster.url, {0: value})
            assert await read(redis) == ZEROS | {0: value}


async def test_a_primary_that_has_stepped_down_is_not_believed(cluster):
    await write(cluster.url, ZEROS)
    async with connected(cluster.url) as redis:
        assert await read(redis) == ZEROS
        primary = cluster.primary_of(KIND.template % 0)
        replica = cluster.replica_of(primary)
        # It stays connected, and can't follow its successor, so it hears of no change.
        primary.call("CONFIG", "SET", "masterauth", "wrong", "masteruser", "nobody")
        replica.call("CLUSTER", "FAILOVER")
        await eventually(lambda: replica.is_primary and not primary.is_primary)
        replica.call("SET", KIND.template % 0, 1)
        assert (await read(redis)).get(0) != 0
    primary.call("CONFIG", "SET", "masterauth", "", "masteruser", "")
    await asyncio.to_thread(cluster.settle)


@pytest.mark.parametrize(("mirror_bytes", "seconds", "kept"), [(0, 60, 0), (6100, 60, 10), (2**20, 0, 0)])
async def test_it_keeps_no_more_and_no_longer_than_it_may(single, mirror_bytes, seconds, kept):
    await write(single.url, ZEROS)
    async with connected(single.url, mirror_bytes) as redis:
        assert await read(redis, Kind(KIND.template, int, seconds)) == ZEROS
        assert len(redis.mirror.shelves[KIND.template]) == kept


async def test_a_full_mirror_makes_room_by_age_and_counts_only_what_it_holds(single):
    brief = Kind(b"brief:%d", int, 30)
    single.call("SET", brief.template % 1, 1)
    await write(single.url, ZEROS)
    async with connected(single.url, 601 * len(NUMBERS)) as redis:
        await read(redis)
        await write(single.url, {29: 1})
        assert await read(redis) == await read_unaided(redis) == ZEROS | {29: 1}
        await get_mirrored(redis, [(brief, [1])])
        assert redis.mirror.shelves[brief.template] == {1: 1}
        assert redis.mirror.shelves[KIND.template].keys() == set(NUMBERS[1:])


async def test_a_large_cluster_is_read_directly(cluster, monkeypatch):
    monkeypatch.setattr(mirrored, "MOST_NODES", 2)
    async with connected(cluster.url) as redis:
        for values in (ZEROS, ONES):
            await write(cluster.url, values)
            assert await read_unaided(redis) == values


async def test_a_redis_that_refuses_tracking_is_told_apart_and_the_setting_helps(single):
    single.call("ACL", "SETUSER", "default", "-client|tracking")
    with pytest.raises(NotAllowed, match="HOMEFEED_MIRROR_MB=0"):
        async with connected(single.url):
            pass
    await write(single.url, ZEROS)
    async with connected(single.url, 0) as redis:
        assert await read(redis) == ZEROS

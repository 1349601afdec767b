import pytest

from feed_server.api.access.keys import Key
from feed_server.api.access.quotas import KeyQuotas, ViewerQuotas
from feed_storage.errors import Exhausted
from feed_storage.records.clock import HOUR, SECOND
from tests.in_process import MovableClock

KEY = Key("id", "name", b"", frozenset(), quota=60, created=0)


def spent(quotas, who):
    """How many calls get through before the first refusal."""
    for count in range(1000):
        try:
            quotas.spend(who)
        except Exhausted:
            return count
    raise AssertionError("nothing was refused")


async def test_servers_share_a_keys_quota(redis):
    clock = MovableClock(frozen=HOUR)
    servers = first, second = KeyQuotas(redis, clock), KeyQuotas(redis, clock)

    async def share():
        for server in (*servers, first):
            await server.share([KEY])

    await share()
    for _ in range(45):
        first.spend(KEY)
    await share()
    assert spent(second, KEY) == 15
    await share()
    assert spent(first, KEY) == 0

    # What both let through before they had heard of each other is paid back.
    clock.frozen += 10 * SECOND
    assert [spent(server, KEY) for server in servers] == [10, 10]
    await share()
    with pytest.raises(Exhausted) as refusal:
        second.spend(KEY)
    assert refusal.value.retry_after == 11

    await redis.call("DEL", redis.keys.prefix + b"quota:id")
    await share()
    clock.frozen += HOUR
    assert spent(first, KEY) == 60


async def test_without_redis_each_server_still_holds_to_the_quota(redis):
    quotas = KeyQuotas(redis, MovableClock(frozen=HOUR))
    redis.topology.nodes[0].distrust()
    await quotas.share([KEY])
    assert spent(quotas, KEY) == 60


def test_viewers_are_counted_apart_and_only_the_idlest_is_forgotten():
    quotas = ViewerQuotas(3, MovableClock(frozen=HOUR), most_viewers=2)
    assert [spent(quotas, viewer) for viewer in "abacab"] == [3, 3, 0, 3, 0, 3]

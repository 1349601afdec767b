"""A Redis that won't serve us: the cause is named, no connection is left open, and it is used once it will."""

from contextlib import closing, suppress

import pytest
import redis as redis_py

from feed_storage.redis.client import Redis
from feed_storage.redis.connection import RedisDown
from feed_storage.redis.keys import Keys
from tests.redis_servers import RedisServer
from tests.waiting import PATIENCE, eventually


@pytest.fixture
def server(tmp_path):
    with RedisServer(tmp_path) as server:
        yield server


@pytest.mark.parametrize(
    ("login", "rules", "cause"),
    [
        ("", "default resetpass >secret", "NOAUTH .*HOMEFEED_REDIS_URL"),
        (":wrong@", "default resetpass >secret", "WRONGPASS"),
        ("", "default -info", "NOPERM .*info"),
        ("", "default -@scripting", "NOPERM .*eval"),
        ("", "default resetkeys", "NOPERM"),
    ],
)
async def test_a_refused_login_or_command(server, login, rules, cause):
    server.call("ACL", "SETUSER", "admin", "on", ">admin", "+@all")
    with (
        redis_py.Redis(port=server.port, host="127.0.0.1", username="admin", password="admin") as admin,
        closing(Redis(f"redis://{login}127.0.0.1:{server.port}", Keys("test"), PATIENCE, 2**20)) as redis,
    ):
        admin.execute_command("ACL", "SETUSER", *rules.split())
        for _ in range(10):
            with pytest.raises(RedisDown, match=cause) as refusal:
                await redis.check()
        assert (redis.is_trusted, redis.fault) == (False, str(refusal.value))
        await eventually(lambda: admin.info("clients")["connected_clients"] <= 2)
        admin.execute_command("ACL", "SETUSER", "default", "nopass", "+@all", "~*")
        await redis.check()
        assert (redis.is_trusted, redis.fault) == (True, "")


async def test_a_redis_that_is_loading_its_dump(server):
    server.call("MSET", *(part for key in range(1000) for part in (key, bytes(2000))))
    server.call("CONFIG", "SET", "rdbcompression", "no")
    server.call("SAVE")
    server.kill()
    server.launch("--key-load-delay", 100_000, "--loading-process-events-interval-bytes", 1024)
    with closing(Redis(server.url, Keys("test"), PATIENCE, 2**20)) as redis:

        async def fault():
            with suppress(RedisDown):
                await redis.check()
            return redis.fault

        async def is_loading():
            return (await fault()).startswith("LOADING")

        await eventually(is_loading)
        assert not redis.is_trusted
        server.call("CONFIG", "SET", "key-load-delay", 0)
        await eventually(lambda: b"loading:0\r\nasync" in server.call("INFO", "persistence"))
        assert (await fault(), redis.is_trusted) == ("", True)


async def test_a_redis_that_has_too_many_clients(server):
    with (
        redis_py.Redis(port=server.port, host="127.0.0.1") as only,
        closing(Redis(server.url, Keys("test"), PATIENCE)) as redis,
    ):
        only.config_set("maxclients", 1)
        with pytest.raises(RedisDown, match=r"max number of clients|reset"):
            await redis.check()
        only.config_set("maxclients", 10)
        await redis.check()
        assert redis.is_trusted

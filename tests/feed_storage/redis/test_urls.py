import pytest

from feed_storage.redis.connection import Connection, RedisDown
from tests.redis_servers import RedisServer


@pytest.fixture
def port(tmp_path):
    with RedisServer(tmp_path) as server:
        server.call("ACL", "SETUSER", "feed", "on", ">p@ss/word", "+@all")
        yield server.port


async def test_a_url_gives_the_user_password_and_database(port):
    for rest in ("/3", "?db=3"):
        connection = await Connection.open(f"redis://feed:p%40ss%2Fword@127.0.0.1:{port}{rest}", 10)
        assert {b"db=3", b"user=feed"} <= set((await connection.call("CLIENT", "INFO")).split())
        connection.close()
    with pytest.raises(RedisDown, match="WRONGPASS"):
        await Connection.open(f"redis://feed:wrong@127.0.0.1:{port}", 10)

"""A failover outside a cluster: the URL comes to lead to another server, and the old one goes on answering."""

from contextlib import closing, suppress

import pytest

import homefeed
from feed_server.app.core import open_core
from feed_server.app.writing import open_writing
from feed_server.community.posts.reading import PostName
from feed_storage.errors import Unavailable
from feed_storage.redis.client import Redis
from feed_storage.redis.connection import RedisDown
from feed_storage.redis.keys import Keys
from tests.in_process import replaced, running
from tests.ports import free_port
from tests.redis_servers import RedisServer, one_name
from tests.waiting import PATIENCE, eventually


@pytest.fixture
def old(tmp_path):
    with RedisServer(tmp_path / "old", "--repl-diskless-sync-delay", 0) as server:
        yield server


@pytest.fixture
def new(tmp_path):
    with RedisServer(tmp_path / "new") as server:
        yield server


@pytest.fixture
async def name(old):
    async with one_name(old) as name:
        yield name


async def promote(new, name):
    new.call("REPLICAOF", "127.0.0.1", name.server.port)
    await eventually(lambda: b"link_status:up" in new.call("INFO", "replication"))
    new.call("REPLICAOF", "NO", "ONE")
    name.server = new


def demote(server):
    """It can't reach its primary, so it keeps its old values."""
    server.call("REPLICAOF", "127.0.0.1", free_port())


async def two_posts(app):
    await app.client.follow("viewer", "author")
    kept, deleted = await app.delivered(await app.post("author", 2))
    assert await app.newest_first("viewer") == [kept, deleted]
    return kept, deleted


async def test_deletes_and_fan_out_go_on_at_the_new_primary(old, new, name, tmp_path):
    async with running(tmp_path / "data", redis_url=name.url) as app:
        kept, deleted = await two_posts(app)
        await promote(new, name)
        demote(old)

        async def delete():
            await app.client.delete_post("author", deleted)
            return True

        await eventually(delete, ignoring=homefeed.HomefeedError, every=0.1)
        later = await app.delivered(await app.post("author"))
        assert await app.newest_first("viewer") == [*later, kept]
        assert app.core.redis.is_trusted and new.call("EXISTS", await app.key("feed", "viewer"))


@pytest.mark.parametrize("serves_stale_data", ["yes", "no"])
async def test_a_demoted_primary_answers_no_read_even_before_the_next_check(old, serves_stale_data):
    old.call("CONFIG", "SET", "replica-serve-stale-data", serves_stale_data)
    with closing(Redis(old.url, Keys("test"), PATIENCE, 2**20)) as redis:
        await redis.check()
        old.call("SET", "post", "deleted elsewhere")
        assert await redis.get_many([b"post"]) == [b"deleted elsewhere"]
        demote(old)
        with pytest.raises(RedisDown, match=r"READONLY|MASTERDOWN"):
            await redis.get_many([b"post"])
        assert not redis.is_trusted
        with pytest.raises(RedisDown, match=r"replica|MASTERDOWN"):
            await redis.check()
        old.call("REPLICAOF", "NO", "ONE")
        await redis.check()
        assert redis.is_trusted


async def test_a_delete_at_the_new_primary_holds_on_a_server_whose_old_one_was_never_demoted(new, name, tmp_path):
    async with running(tmp_path / "data", redis_url=name.url) as app:
        kept, deleted = await two_posts(app)
        await promote(new, name)
        async with open_core(app.core.settings) as command:
            posts = (await open_writing(command)).posts

            async def delete():
                with suppress(Unavailable):
                    await posts.delete("author", PostName("post", deleted))
                    return True

            await eventually(delete, every=0.1)
            assert await app.newest_first("viewer") == [kept]


async def test_what_went_to_a_former_primary_is_repeated_at_the_one_that_others_use(new, name, tmp_path):
    async def stalled(through):
        pass

    async with running(tmp_path / "data", redis_url=name.url) as app:
        kept, deleted = await two_posts(app)
        with replaced(app.core.redis.topology.nodes[0], "_follow_name", stalled):
            name.server = new
            async with open_core(app.core.settings) as other:
                assert not (await other.caches.posts.one(deleted)).deleted
            await app.client.delete_post("author", deleted)
            await app.delivered(await app.post("stranger"))
        await eventually(lambda: new.call("EXISTS", app.core.redis.keys.post % deleted) == 0)
        assert await app.newest_first("viewer") == [kept]

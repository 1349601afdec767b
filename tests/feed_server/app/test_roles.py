"""Servers, a worker and a ranker as separate processes."""

import signal
from contextlib import ExitStack

import grpc
import psutil
import pytest

import homefeed
from homefeed.v1.post_pb2 import CreatePostRequest
from homefeed.v1.post_pb2_grpc import PostServiceStub
from tests.redis_servers import RedisServer
from tests.serving import Server
from tests.waiting import wait_until


def test_roles_share_ids_cursors_sessions_and_the_outbox(tmp_path):
    with ExitStack() as stack:
        url = stack.enter_context(RedisServer(tmp_path / "redis")).url

        def start(role, **settings):
            return stack.enter_context(Server(tmp_path / "data", "--role", role, redis_url=url, **settings))

        ranker = start("ranker")
        first, second = (start("server", ranker_address=ranker.address) for _ in range(2))
        first.client.follow("viewer", "author")
        posts = [server.client.create_post("author", "text") for server in (first, second) * 5]
        assert len({post.post_id >> 12 & 1023 for post in posts}) == 2
        assert first.client.feed_page("viewer").next_since_id < posts[0].post_id

        start("worker")
        first.delivered(posts[-1])
        second.delivered(posts[-1])
        wait_until(lambda: first.client.feed_page("viewer", peek=True).served_order == homefeed.FEED_ORDER_RANKED)
        page = first.client.feed_page("viewer", page_size=4)
        first.stop(signal.SIGKILL)
        rest = second.client.feed_page("viewer", cursor=page.next_cursor)

        assert (rest.served_order, rest.session_restarted, rest.next_cursor) == (homefeed.FEED_ORDER_RANKED, False, "")
        assert sorted(item.entry_id for item in (*page.items, *rest.items)) == sorted(post.post_id for post in posts)
        refused = second.run("serve", check=False)
        assert (refused.returncode, "another server is using the data directory" in refused.stderr) == (1, True)
        with pytest.raises(homefeed.HomefeedError):
            ranker.client.feed_page("viewer")


def test_workers_share_the_ports_are_replaced_and_end_with_their_parent(tmp_path):
    def siblings():
        return [child for child in psutil.Process(server.process.pid).children() if "--sibling" in child.cmdline()]

    def generator():
        # A channel of its own, and so a connection that the kernel deals anew.
        with grpc.insecure_channel(server.address, [("grpc.use_local_subchannel_pool", 1)]) as channel:
            return PostServiceStub(channel).CreatePost(CreatePostRequest(author_id="author")).post.post_id >> 12 & 1023

    with Server(tmp_path / "data", "--workers", "2") as server:
        generators = set()
        wait_until(lambda: generators.add(generator()) or len(generators) == 2)
        rival = Server(tmp_path / "rival", grpc_port=server.address.rpartition(":")[2])
        assert "is taken" in rival.run("serve", "--workers", 2, check=False).stderr

        [first] = siblings()
        first.kill()
        [second] = wait_until(lambda: [child for child in siblings() if child != first], ignoring=psutil.Error)
        server.process.kill()
        wait_until(lambda: not second.is_running() or second.status() == psutil.STATUS_ZOMBIE, ignoring=psutil.Error)

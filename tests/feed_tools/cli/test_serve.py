"""`homefeed serve`, as a process."""

import signal
from functools import partial

import grpc
import psutil
import pytest
import redis
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

import homefeed
from homefeed.v1.post_pb2 import CreatePostRequest
from homefeed.v1.post_pb2_grpc import PostServiceStub
from tests.serving import Server
from tests.waiting import PATIENCE, wait_until


def redis_process(server):
    with server.redis() as client:
        return psutil.Process(client.info()["process_id"])


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_it_has_health_and_reflection(server):
    services = {f"homefeed.v1.{name}Service" for name in ("Feed", "Post", "Graph", "Admin")}
    with grpc.insecure_channel(server.address) as channel:
        reflected = ProtoReflectionDescriptorDatabase(channel)
        assert services <= set(reflected.get_services())
        assert reflected.FindFileContainingSymbol("homefeed.v1.FeedService").name == "homefeed/v1/feed.proto"
        for service in ("", *services):
            answer = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(service=service))
            assert answer.status == health_pb2.HealthCheckResponse.SERVING


def test_it_and_its_redis_listen_on_loopback_only(server):
    sockets = psutil.Process(server.process.pid).net_connections() + redis_process(server).net_connections()
    hosts = {each.laddr.ip.removeprefix("::ffff:") for each in sockets if each.status == psutil.CONN_LISTEN}
    assert hosts == {"127.0.0.1"}


def test_a_taken_port_or_data_directory_is_a_clear_error(server, tmp_path):
    for second, advice in (
        (Server(tmp_path / "data", grpc_port=server.address.split(":")[1]), "set HOMEFEED_GRPC_PORT"),
        (Server(server.data_dir), "set HOMEFEED_DATA_DIR"),
    ):
        done = second.run("serve", check=False, timeout=PATIENCE)
        assert (done.returncode, advice in done.stderr, "Traceback" in done.stderr) == (1, True, False), done.stderr
    assert not server.client.feed_page("viewer", since_id=1).degradations


def test_in_a_long_path_it_restarts_a_killed_redis_and_leaves_no_orphan_after_kill_9(tmp_path):
    (folder := tmp_path / ("long name " * 15)).mkdir()
    with Server(folder / "data") as server:
        post = server.client.create_post("viewer")
        first = redis_process(server)
        first.kill()
        wait_until(lambda: redis_process(server) != first, ignoring=redis.RedisError)
        wait_until(lambda: server.client.feed_page("viewer").served_order == homefeed.FEED_ORDER_RANKED)
        assert [item.post for item in server.client.feed("viewer")] == [post]
        children = psutil.Process(server.process.pid).children(recursive=True)
        assert redis_process(server) in children
        server.stop(signal.SIGKILL)
        wait_until(lambda: all(map(has_ended, children)))


def test_on_sigterm_it_refuses_new_calls_and_finishes_those_in_flight(own_server):
    server = own_server.start(redis_timeout_ms=PATIENCE * 1000)
    private = redis_process(server)
    with grpc.insecure_channel(server.address) as channel:
        check = partial(health_pb2_grpc.HealthStub(channel).Check, health_pb2.HealthCheckRequest())
        check()
        # A post waits for Redis, which keeps it in flight for as long as the test needs.
        private.suspend()
        try:
            call = PostServiceStub(channel).CreatePost.future(CreatePostRequest(author_id="author"))
            # The connection keeps its order, so the post has arrived when this is answered.
            check()
            server.process.send_signal(signal.SIGTERM)
            with pytest.raises(grpc.RpcError):
                wait_until(lambda: not check())
            assert not call.done()
        finally:
            private.resume()
        assert call.result().post.post_id
    assert server.process.wait(PATIENCE) == 0
    assert has_ended(private)

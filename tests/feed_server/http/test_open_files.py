"""A server that starts with a low limit on open files, as in many containers."""

import json
import socket
from contextlib import ExitStack
from http.client import HTTPConnection
from urllib.parse import urlsplit

import grpc
import psutil
import pytest
from grpc_health.v1.health_pb2 import HealthCheckRequest
from grpc_health.v1.health_pb2_grpc import HealthStub

from tests.serving import HOMEFEED, Server
from tests.waiting import PATIENCE, wait_until

SOFT, HARD = 128, 256


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("limited") / "data")
    server.program = ("sh", "-c", f'ulimit -Sn {SOFT} && ulimit -Hn {HARD} && exec "$@"', "sh", HOMEFEED)
    with server:
        yield server


def get(stack, server, path):
    connection = HTTPConnection(urlsplit(server.url).netloc, timeout=PATIENCE)
    stack.callback(connection.close)
    connection.request("GET", path, headers={"Homefeed-Account": "viewer"})
    return stack.enter_context(connection.getresponse())


def test_streams_pass_the_soft_limit_and_are_refused_near_the_hard_one_while_calls_go_on(server):
    with ExitStack() as stack:
        streams = 0
        while (answer := get(stack, server, "/v1/feed/updates")).status == 200:
            streams += 1
        assert SOFT < streams < HARD
        assert answer.status == 429 and f"limit of {HARD} open files" in json.load(answer)["error"]["message"]
        assert get(stack, server, "/v1/feed").status == 200
        assert server.client.create_post("author", "still written").post_id
        assert any("open files" in problem for problem in json.load(get(stack, server, "/v1/status"))["problems"])
    with ExitStack() as stack:
        wait_until(lambda: get(stack, server, "/v1/feed/updates").status == 200)


def test_silent_connections_cannot_keep_the_last_files(server):
    url, process = urlsplit(server.url), psutil.Process(server.process.pid)
    with ExitStack() as stack:
        silent = [stack.enter_context(socket.create_connection((url.hostname, url.port))) for _ in range(HARD)]
        silent[-1].settimeout(PATIENCE)
        assert silent[-1].recv(1) == b""
        wait_until(lambda: process.num_fds() < HARD - 16)
        answer = get(stack, server, "/v1/feed")
        assert answer.status == 503 and "open files" in json.load(answer)["error"]["message"]


def test_grpc_connections_leave_files_for_other_calls(server):
    def connect():
        options = [("grpc.use_local_subchannel_pool", 1)]
        channel = stack.enter_context(grpc.insecure_channel(server.address, options))
        HealthStub(channel).Check(HealthCheckRequest(), timeout=PATIENCE)

    server.client.follow("viewer", "author")
    wait_until(lambda: psutil.Process(server.process.pid).num_fds() < SOFT)
    with ExitStack() as stack:
        with pytest.raises(grpc.RpcError, match="UNAVAILABLE"):
            for _ in range(HARD):
                connect()
        assert SOFT < psutil.Process(server.process.pid).num_fds() < HARD
        assert server.client.create_post("author", "still written").post_id

"""Retries, deadlines and credentials, through a relay to the real server that loses its answers."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import grpc
import pytest

import homefeed
from homefeed.v1.feed_pb2 import RecordEventsRequest
from tests.serving import unique
from tests.waiting import PATIENCE


class Relay(grpc.GenericRpcHandler):
    """Passes every request on. For the first `losses` of them, the caller hears `status` instead of the answer."""

    def __init__(self, upstream):
        self.upstream = upstream
        self.requests = []
        self.losses = 0
        self.status = grpc.StatusCode.UNAVAILABLE
        self.answering = Event()
        self.answering.set()

    def service(self, call):
        def relay(request, context):
            self.requests.append(request)
            response = self.upstream.unary_unary(call.method)(request, timeout=PATIENCE)
            self.answering.wait()
            if len(self.requests) <= self.losses:
                context.abort(self.status, "the answer was lost")
            return response

        return grpc.unary_unary_rpc_method_handler(relay)


@pytest.fixture
def relay(server):
    with grpc.insecure_channel(server.address) as upstream, ThreadPoolExecutor(2) as threads:
        relay = Relay(upstream)
        listener = grpc.server(threads, [relay])
        relay.address = f"127.0.0.1:{listener.add_insecure_port('127.0.0.1:0')}"
        listener.start()
        yield relay
        relay.answering.set()
        listener.stop(None).wait()


async def test_a_post_whose_answer_was_lost_is_stored_once(connect, relay, server):
    (author,) = unique("author")
    relay.losses = 2
    post = await connect(relay.address, timeout=PATIENCE).create_post(author, "once")
    assert len(relay.requests) == 3
    assert list(server.client.list_posts(author, author)) == [post]


async def test_an_event_is_retried_under_the_same_id(connect, relay, server):
    (author,) = unique("author")
    post = server.client.create_post(author)
    relay.losses = 1
    await connect(relay.address, timeout=PATIENCE).record_event(author, post.post_id, homefeed.ACTION_CLICK)
    first, second = (RecordEventsRequest.FromString(request).events[0].event_id for request in relay.requests)
    assert first == second != ""


@pytest.mark.parametrize(
    ("status", "retry", "kind", "attempts"),
    [
        (grpc.StatusCode.UNAVAILABLE, True, homefeed.Unavailable, 5),
        (grpc.StatusCode.UNAVAILABLE, False, homefeed.Unavailable, 1),
        (grpc.StatusCode.INTERNAL, True, homefeed.HomefeedError, 1),
    ],
)
async def test_only_unavailable_is_retried_and_not_for_ever(connect, relay, status, retry, kind, attempts):
    relay.losses, relay.status = 100, status
    with pytest.raises(homefeed.HomefeedError) as raised:
        await connect(relay.address, timeout=PATIENCE, retry=retry).list_followers("nobody")
    assert len(relay.requests) == attempts
    # Job queues send errors between processes.
    error = pickle.loads(pickle.dumps(raised.value))
    assert (type(error), error.status, error.message) == (kind, status, "the answer was lost")


async def test_a_call_ends_at_its_timeout(connect, relay):
    relay.answering.clear()
    with pytest.raises(homefeed.DeadlineExceeded):
        await connect(relay.address, timeout=0.05).list_followers("nobody")


async def test_a_client_with_credentials_never_falls_back_to_plain_text(connect, relay):
    client = connect(relay.address, timeout=PATIENCE, retry=False, credentials=grpc.ssl_channel_credentials())
    with pytest.raises(homefeed.Unavailable):
        await client.list_followers("nobody")
    assert relay.requests == []

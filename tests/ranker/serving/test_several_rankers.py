"""Two ranker processes behind one name."""

import asyncio
import signal
import socket
import struct
from contextlib import ExitStack, suppress

import pytest

from feed_server.app.ranking import store_id
from feed_server.monitoring.board import read_summaries
from feed_storage.errors import Unavailable
from ranker.serving import channels
from ranker.serving.remote import RemoteRanker
from tests.ports import free_port
from tests.ranker.made import request_for, within
from tests.serving import Server
from tests.waiting import PATIENCE, eventually

HOSTS = ("127.0.0.1", "::1")


class NameServer(asyncio.DatagramProtocol):
    """Answers every DNS question with those of its `hosts` that are of the kind asked for."""

    def __init__(self, hosts):
        self.hosts = hosts

    def connection_made(self, transport):
        self.transport = transport

    def datagram_received(self, query, sender):
        question = query[12 : query.index(0, 12) + 5]
        kind = int.from_bytes(question[-4:-2])
        packed = (socket.inet_pton(socket.AF_INET6 if ":" in host else socket.AF_INET, host) for host in self.hosts)
        found = [address for address in packed if len(address) == {1: 4, 28: 16}.get(kind)]
        answers = b"".join(struct.pack("!HHHIH", 0xC00C, kind, 1, 0, len(each)) + each for each in found)
        self.transport.sendto(query[:2] + struct.pack("!5H", 0x8180, 1, len(found), 0, 0) + question + answers, sender)


@pytest.fixture
def rankers(core):
    port = free_port()
    with ExitStack() as stack:
        data_dir = core.settings.data_dir
        yield [stack.enter_context(Server(data_dir, "--role", "ranker", host=host, grpc_port=port)) for host in HOSTS]


async def test_an_added_ranker_gets_calls_and_a_frozen_one_loses_them(core, rankers, monkeypatch):
    monkeypatch.setattr(channels, "RENEW_SECONDS", 0.5)
    loop, port = asyncio.get_running_loop(), rankers[0].address.rpartition(":")[2]
    socket_of_names, names = await loop.create_datagram_endpoint(lambda: NameServer(HOSTS[:1]), ("127.0.0.1", 0))
    core.closing.callback(socket_of_names.close)
    address = f"dns://127.0.0.1:{socket_of_names.get_extra_info('sockname')[1]}/rankers.test:{port}"
    remote = RemoteRanker(address, store_id(core), patience=1)
    core.closing.push_async_callback(remote.close)
    core.tasks.repeat(remote.probe, 0.05)

    async def answers(count, seconds):
        with suppress(TimeoutError, Unavailable):
            return [await remote.rank(request_for(2), within(seconds)) for _ in range(count)]

    async def both_have_ranked():
        await answers(2, PATIENCE)
        return (
            sum(
                bool(each.totals.counts("calls").get("RankerService/Rank")) for each in await read_summaries(core.redis)
            )
            == 2
        )

    await eventually(lambda: answers(2, PATIENCE))
    names.hosts = HOSTS
    await eventually(both_have_ranked, every=0.1)

    # From here on only a failure brings a new channel.
    monkeypatch.setattr(channels, "RENEW_SECONDS", 10 * PATIENCE)
    rankers[0].process.send_signal(signal.SIGSTOP)
    try:
        await eventually(lambda: answers(20, 1))
    finally:
        rankers[0].process.send_signal(signal.SIGCONT)
    rankers[1].stop()
    await eventually(lambda: answers(20, 1))

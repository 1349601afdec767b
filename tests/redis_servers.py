"""Redis servers and clusters on loopback, which a test may kill, freeze and reshard."""

import asyncio
import signal
import subprocess
from contextlib import asynccontextmanager, suppress
from types import SimpleNamespace

import psutil
import redis

from feed_storage.redis.private import LEASH, redis_program
from tests.ports import free_port
from tests.waiting import wait_until

SLOTS = 16_384


class RedisServer:
    def __init__(self, folder, *options):
        folder.mkdir(parents=True, exist_ok=True)
        self.port, self.process = free_port(), None
        self.url = f"redis://127.0.0.1:{self.port}"
        self._command = [redis_program(), "--bind", "127.0.0.1", "--port", self.port, "--dir", folder, "--save", ""]
        self._command += ["--logfile", "redis.log", *options]

    def call(self, *command):
        """Replies come as Redis sends them."""
        connection = redis.Connection("127.0.0.1", self.port, socket_timeout=30, protocol=2)
        try:
            connection.send_command(*command)
            return connection.read_response()
        finally:
            connection.disconnect()

    def launch(self, *options):
        command = ["/bin/sh", "-c", LEASH, "sh", *map(str, [*self._command, *options])]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)

    def start(self):
        self.launch()
        wait_until(lambda: self.call("PING"), ignoring=redis.ConnectionError)
        return self

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.communicate()
            self.process = None

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)
        wait_until(lambda: psutil.Process(self.process.pid).status() == psutil.STATUS_STOPPED)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    @property
    def is_primary(self):
        return self.process is not None and self.call("ROLE")[0] == b"master"

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()


@asynccontextmanager
async def one_name(server):
    """A URL whose new connections lead to its `server`, which the test may change. Open ones stay where they are."""
    name, relays, writers = SimpleNamespace(server=server), [], []

    async def copy(reader, writer):
        with suppress(OSError):
            while (data := await reader.read(65536)) and not writer.is_closing():
                writer.write(data)
        writer.close()

    async def relay(reader, writer):
        relays.append(asyncio.current_task())
        writers.append(writer)
        server_reader, server_writer = await asyncio.open_connection("127.0.0.1", name.server.port)
        await asyncio.gather(copy(reader, server_writer), copy(server_reader, writer))

    async with await asyncio.start_server(relay, "127.0.0.1", 0) as proxy:
        name.url = f"redis://127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
        try:
            yield name
        finally:
            for writer in writers:
                writer.close()
            await asyncio.gather(*relays)


class RedisCluster:
    """Three primaries, each with a replica unless told otherwise."""

    def __init__(self, folder, replicas=True, node_timeout_ms=2000):
        options = ["--cluster-enabled", "yes", "--cluster-node-timeout", node_timeout_ms]
        options += ["--repl-diskless-sync-delay", 0, "--cluster-replica-validity-factor", 0]
        options += ["--cluster-allow-replica-migration", "no"]
        self.nodes = [
            RedisServer(folder / f"node-{number}", *options, "--cluster-port", free_port())
            for number in range(6 if replicas else 3)
        ]
        self.url = "redis://" + ",".join(f"127.0.0.1:{node.port}" for node in self.nodes[:3])

    def start(self):
        for number, node in enumerate(self.nodes):
            node.start().call("CLUSTER", "SET-CONFIG-EPOCH", number + 1)
        for number, node in enumerate(self.nodes[:3]):
            node.call("CLUSTER", "ADDSLOTSRANGE", SLOTS * number // 3, SLOTS * (number + 1) // 3 - 1)
        for number, node in enumerate(self.nodes):
            bus = node.call("CONFIG", "GET", "cluster-port")[1]
            for other in self.nodes[:number]:
                other.call("CLUSTER", "MEET", "127.0.0.1", node.port, bus)
        for primary, replica in zip(self.nodes[:3], self.nodes[3:], strict=False):
            command = ("CLUSTER", "REPLICATE", primary.call("CLUSTER", "MYID"))
            wait_until(lambda: replica.call(*command), ignoring=redis.ResponseError)  # noqa: B023
        self.settle()
        return self

    @property
    def running(self):
        return [node for node in self.nodes if node.process]

    def settle(self):
        """Waits until every running node agrees on who serves what, and every replica is in step."""

        def is_settled():
            nodes = self.running
            views = {repr(sorted(node.call("CLUSTER", "SLOTS"))).count("127.0.0.1") for node in nodes}
            return (
                len(views) == 1
                and sum(node.is_primary for node in nodes) == 3
                and all(b"cluster_state:ok" in node.call("CLUSTER", "INFO") for node in nodes)
                and all(node.call("CLUSTER", "NODES").count(b" slave ") >= len(nodes) - 4 for node in nodes)
                and all(node.is_primary or b"link_status:up" in node.call("INFO", "replication") for node in nodes)
            )

        wait_until(is_settled)

    def owner(self, slot):
        ranges = self.running[0].call("CLUSTER", "SLOTS")
        port = next(primary[1] for first, last, primary, *_ in ranges if first <= slot <= last)
        return next(node for node in self.nodes if node.port == port)

    def primary_of(self, key):
        return self.owner(self.running[0].call("CLUSTER", "KEYSLOT", key))

    def replica_of(self, primary):
        return next(node for node in self.running if node.call("ROLE")[::2][:2] == [b"slave", primary.port])

    def flush(self):
        for node in self.running:
            if node.is_primary:
                node.call("FLUSHALL")

    def begin_moving(self, slot, target):
        """Moves the slot's keys, and returns the call that hands the slot over."""
        source = self.owner(slot)
        target_id = target.call("CLUSTER", "MYID")
        target.call("CLUSTER", "SETSLOT", slot, "IMPORTING", source.call("CLUSTER", "MYID"))
        source.call("CLUSTER", "SETSLOT", slot, "MIGRATING", target_id)

        def move_keys():
            while keys := source.call("CLUSTER", "GETKEYSINSLOT", slot, 100):
                source.call("MIGRATE", "127.0.0.1", target.port, "", 0, 5000, "KEYS", *keys)

        def finish():
            move_keys()
            for node in dict.fromkeys([target, source, *(node for node in self.running if node.is_primary)]):
                node.call("CLUSTER", "SETSLOT", slot, "NODE", target_id)

        move_keys()
        return finish

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_):
        for node in self.nodes:
            node.kill()

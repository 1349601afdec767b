"""Clusters of Cassandra and Kafka on loopback, whose nodes a drill may kill, freeze and bring back."""

import os
import signal
import subprocess

from feed_storage.redis.private import LEASH
from tests.java_servers import fetched_script, wait_until_listening
from tests.ports import free_port

NODES = 3


class JavaServer:
    """One run of a script in `scripts/`. It ends with this process, however that ends."""

    def __init__(self, script, folder, address, other_ports, **env):
        self.address, self._log, self._env, self._process = address, folder.with_suffix(".log"), env, None
        self._command = ["sh", fetched_script(script), "run", folder, address[1], other_ports]

    def launch(self):
        with self._log.open("a") as log:
            self._process = subprocess.Popen(
                ["/bin/sh", "-c", LEASH, "sh", *map(str, self._command)],
                env=os.environ | self._env,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def wait(self):
        wait_until_listening(self.address, lambda: self._process.poll() is None, self._log)

    def start(self):
        self.launch()
        self.wait()

    def send_signal(self, number):
        """The script has replaced itself with Java."""
        self._process.send_signal(number)

    def kill(self):
        if self._process:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.communicate()
            self._process = None


def cassandra_nodes(folder):
    port, gossip_port = free_port(), free_port()
    return [
        JavaServer("cassandra", folder / f"cassandra-{node}", (f"127.0.0.{node}", port), gossip_port, NODE=str(node))
        for node in range(1, NODES + 1)
    ]


def kafka_brokers(folder):
    ports = [str(free_port()) for _ in range(NODES)]
    controllers = [",".join(ports[own:] + ports[:own]) for own in range(NODES)]
    return [
        JavaServer("kafka", folder / f"kafka-{number}", ("127.0.0.1", free_port()), each)
        for number, each in enumerate(controllers, 1)
    ]


def hosts_of(servers):
    return ",".join(f"{host}:{port}" for host, port in (server.address for server in servers))

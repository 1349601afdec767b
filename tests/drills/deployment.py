"""Servers, workers and a ranker as real processes: on SQLite and one Redis, or on three clusters."""

import asyncio
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from feed_server.app.core import open_core
from feed_server.app.settings import Settings
from tests.drills.clusters import NODES, cassandra_nodes, hosts_of, kafka_brokers
from tests.ports import free_port
from tests.redis_servers import RedisCluster, RedisServer
from tests.serving import Server
from tests.waiting import PATIENT, eventually

_HERE = Path(__file__).parent
_PARTITIONS = 4
_SETUP_SECONDS = 300


class Deployment:
    """`patience` multiplies the default deadlines, for a machine that is busy with something else."""

    def __init__(self, folder, patience, redis, cassandra=(), kafka=(), **settings):
        self.folder, self.patience = folder, patience
        self.redis, self.cassandra, self.kafka = redis, cassandra, kafka
        deadlines = {name: Settings.model_fields[name].default * patience for name in PATIENT}
        self.settings = settings | deadlines | {"redis_url": redis.url}
        self.ranker = self.new_process("ranker", "ranker")
        address = f"127.0.0.1:{self.ranker.settings['grpc_port']}"
        self.servers = [self.new_process(f"server-{number}", "server", ranker_address=address) for number in range(2)]
        self.servers[1].program = (sys.executable, "-P", _HERE / "stepping_clock.py")
        self.workers = [self.new_process(f"worker-{number}", "worker") for number in range(2)]
        # Of each drill that has run here.
        self.traffics = []

    @property
    def processes(self):
        return [each for each in (*self.servers, *self.workers, self.ranker) if each]

    def new_process(self, name, role, **own):
        made = Server(self.folder / "data", "--role", role, grpc_port=free_port(), **self.settings, **own)
        made.log = self.folder / f"{name}.log"
        return made

    def start(self):
        """Those that are not running."""
        with ThreadPoolExecutor() as pool:
            list(pool.map(Server.start, [each for each in self.processes if not each.process]))

    def command(self, *arguments):
        return self.servers[0].run(*arguments)

    def open_core(self):
        """For reading what no call returns."""
        return open_core(Settings(data_dir=self.folder / "data", **self.settings | PATIENT))

    def flush_redis(self):
        self.redis.flush() if isinstance(self.redis, RedisCluster) else self.redis.call("FLUSHALL")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for each in self.processes:
            each.stop(signal.SIGKILL)


@contextmanager
def on_one_machine(folder, patience, **settings):
    with RedisServer(folder / "redis") as redis, Deployment(folder, patience, redis, **settings) as deployment:
        deployment.command("store", "setup")
        yield deployment


@contextmanager
def as_on_many_machines(folder, patience):
    cassandra, kafka = cassandra_nodes(folder), kafka_brokers(folder)
    with ExitStack() as stack:
        for server in (*cassandra, *kafka):
            stack.callback(server.kill)
            server.launch()
        redis = stack.enter_context(RedisCluster(folder / "redis"))
        for server in (*cassandra, *kafka):
            server.wait()
        store_url, kafka_url = f"cql://{hosts_of(cassandra)}/drills?timeout=", f"kafka://{hosts_of(kafka)}/drills"
        commands = Server(folder / "data", store_url=f"{store_url}60", kafka_url=f"{kafka_url}?timeout=60")
        # It is refused until the nodes, and the brokers, have heard of each other.
        setup = ("store", "setup", "--replicas", NODES, "--kafka-replicas", NODES, "--partitions", _PARTITIONS)
        asyncio.run(eventually(lambda: commands.run(*setup), AssertionError, every=2, patience=_SETUP_SECONDS))
        # A write must time out within the outage.
        urls = {"store_url": store_url + str(min(2 * patience, 7)), "kafka_url": kafka_url}
        yield stack.enter_context(Deployment(folder, patience, redis, cassandra, kafka, **urls))

"""Two servers, two workers and a ranker as real processes: on SQLite and one Redis, or on Cassandra and a cluster."""

import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from feed_server.app.settings import Settings
from feed_storage.redis.private import LEASH
from tests.ports import free_port
from tests.redis_servers import RedisCluster, RedisServer
from tests.serving import Server
from tests.waiting import PATIENT, wait_until

_HERE = Path(__file__).parent
_CASSANDRA = _HERE.parents[1] / "scripts/cassandra.sh"


class Deployment:
    """`patience` multiplies the default deadlines, for a machine that is busy with something else."""

    def __init__(self, folder, patience, redis, cassandra=None, **settings):
        self.folder, self.patience, self.redis, self.cassandra = folder, patience, redis, cassandra
        settings |= {name: Settings.model_fields[name].default * patience for name in PATIENT}
        settings |= {"redis_url": redis.url}

        def process(name, role, **own):
            made = Server(folder / "data", "--role", role, grpc_port=free_port(), **settings, **own)
            made.log = folder / f"{name}.log"
            return made

        self.ranker = process("ranker", "ranker")
        address = f"127.0.0.1:{self.ranker.settings['grpc_port']}"
        self.servers = [process(f"server-{number}", "server", ranker_address=address) for number in range(2)]
        self.servers[1].program = (sys.executable, "-P", _HERE / "stepping_clock.py")
        self.workers = [process(f"worker-{number}", "worker") for number in range(2)]
        self.processes = [*self.servers, *self.workers, self.ranker]

    def start(self):
        """Those that are not running."""
        with ThreadPoolExecutor() as pool:
            list(pool.map(Server.start, [each for each in self.processes if not each.process]))

    def command(self, *arguments):
        return self.ranker.run(*arguments)

    def flush_redis(self):
        self.redis.flush() if self.cassandra else self.redis.call("FLUSHALL")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for each in self.processes:
            each.stop(signal.SIGKILL)


@contextmanager
def on_one_machine(folder, patience):
    with RedisServer(folder / "redis") as redis, Deployment(folder, patience, redis) as deployment:
        deployment.command("store", "setup")
        yield deployment


@contextmanager
def as_on_many_machines(folder, patience):
    """With a Cassandra of its own, since a drill freezes it."""
    subprocess.run(["sh", _CASSANDRA, "fetch"], check=True)
    with ExitStack() as stack:
        port, log = free_port(), stack.enter_context((folder / "cassandra.log").open("w"))
        script = ("sh", _CASSANDRA, "run", folder / "cassandra", port, free_port())
        command = ["/bin/sh", "-c", LEASH, "sh", *map(str, script)]
        cassandra = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log, stderr=log, start_new_session=True)
        stack.callback(cassandra.communicate)
        cluster = stack.enter_context(RedisCluster(folder / "redis"))
        for _ in range(5):
            if _listens(port):
                break
        url = f"cql://127.0.0.1:{port}/drills?timeout="
        Server(folder / "data", store_url=f"{url}60").run("store", "setup")
        # A write must time out within the outage.
        url += str(min(2 * patience, 7))
        yield stack.enter_context(Deployment(folder, patience, cluster, cassandra, store_url=url))


def _listens(port):
    try:
        return wait_until(lambda: socket.create_connection(("127.0.0.1", port)).close() or True, ignoring=OSError)
    except OSError:
        return False

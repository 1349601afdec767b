"""Starts Cassandra or Kafka by its script, once for a whole run."""

import fcntl
import os
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from tests.ports import free_port

_SCRIPTS = Path(__file__).parents[1] / "scripts"
_START_SECONDS = 300


def once_for_the_run(tmp_path_factory, name, start):
    """Returns the text that `start(folder, owner)` returned, to whichever process of the run asked first."""
    # Under pytest-xdist, the run's folder and process are the parents of this worker's.
    is_worker = "PYTEST_XDIST_WORKER" in os.environ
    base = tmp_path_factory.getbasetemp()
    run, owner = (base.parent, os.getppid()) if is_worker else (base, os.getpid())
    with (run / f"{name}.started").open("a+") as shared:
        fcntl.flock(shared, fcntl.LOCK_EX)
        shared.seek(0)
        if not (started := shared.read()):
            shared.write(started := str(start(run, owner)))
    return started


def fetched_script(name):
    path = _SCRIPTS / f"{name}.sh"
    # One at a time: neither apt nor Maven's local repository can be shared.
    with (_SCRIPTS / "java.sh").open() as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        fetched = subprocess.run(["sh", path, "fetch"], check=False)
    assert fetched.returncode == 0, f"run `sh {path} fetch` to see why {name} could not be fetched"
    return path


def wait_until_listening(address, is_running, log):
    deadline = time.monotonic() + _START_SECONDS
    while True:
        with suppress(ConnectionRefusedError), socket.create_connection(address):
            return
        assert is_running(), f"{log.stem} ended:\n{log.read_text()[-3000:]}"
        assert time.monotonic() < deadline, f"{log.stem} did not start: see {log}"
        time.sleep(0.1)


def start_server(name, run, owner, java_options="", ports=None):
    """Returns its port. The script outlives this process if it must, and ends the server when the owner has gone."""
    # A caller that brings ports has fetched the server before it chose them.
    path, log = _SCRIPTS / f"{name}.sh" if ports else fetched_script(name), run / f"{name}.log"
    port, inner_port = ports or (free_port(), free_port())
    command = ["sh", *map(str, (path, "run", run / name, port, inner_port, owner))]
    streams = [
        (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
        (os.POSIX_SPAWN_OPEN, 1, str(log), os.O_WRONLY | os.O_CREAT, 0o644),
        (os.POSIX_SPAWN_DUP2, 1, 2),
    ]
    env = os.environ | ({"_JAVA_OPTIONS": java_options} if java_options else {})
    script = os.posix_spawnp("sh", command, env, file_actions=streams, setpgroup=0)
    wait_until_listening(("127.0.0.1", port), lambda: os.waitpid(script, os.WNOHANG) == (0, 0), log)
    return port

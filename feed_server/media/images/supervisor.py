"""The program that renders images for a server, one at a time, each in a forked process that it watches.

Forking gives every image a fresh process without importing the decoders again. The server talks to this program over
the socket that is its standard input. When that closes, however the server ended, the work is stopped.
"""

import os
import resource
import signal
import sys
import time
import traceback
import warnings
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe, wait
from typing import NoReturn

import msgspec
import psutil
from msgspec import msgpack

from feed_server.media.formats import DAMAGED
from feed_server.media.images.pool import Caps, Reply
from feed_server.media.images.rendering import render
from feed_storage.errors import Invalid

_CHECK_SECONDS = 0.01
# Feeds come first when the processor is busy.
_NICENESS = 5


def main() -> None:
    caps = msgspec.json.decode(sys.argv[1], type=Caps)
    os.nice(_NICENESS)
    # A core file would hold someone's image.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # Pillow warns of broken metadata, which any upload may have.
    warnings.simplefilter("ignore")
    with Connection(sys.stdin.fileno()) as server, suppress(EOFError, OSError):
        while True:
            server.send_bytes(_render_in_child(server.recv_bytes(), caps, server))


def _render_in_child(original: bytes, caps: Caps, server: Connection) -> bytes:
    results, child_end = Pipe(duplex=False)
    if not (child := os.fork()):
        server.close()
        results.close()
        _run_child(original, caps, child_end)
    child_end.close()
    try:
        with results, suppress(EOFError, OSError, psutil.NoSuchProcess):
            return _watch(psutil.Process(child), results, caps, server)
    finally:
        os.kill(child, signal.SIGKILL)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status == -signal.SIGXCPU:
        return _refusal(f"{caps.cpu_seconds} seconds")
    if status == -signal.SIGKILL:
        # Not the image's fault: the system kills a process when the machine is out of memory.
        return msgpack.encode(Reply(outage="its process was killed"))
    return msgpack.encode(Reply(refusal=DAMAGED))


def _watch(child: psutil.Process, results: Connection, caps: Caps, server: Connection) -> bytes:
    """Memory is measured, since macOS ignores the limits that can be set on it."""
    deadline = time.monotonic() + caps.wall_seconds
    while not (ready := wait([results, server], _CHECK_SECONDS)):
        if child.memory_info().rss > caps.memory_mib * 2**20:
            return _refusal(f"{caps.memory_mib:,} MiB of memory")
        if time.monotonic() > deadline:
            return msgpack.encode(Reply(outage="the machine is too busy"))
    if server in ready:
        # The server sends nothing while it waits, so it has gone.
        sys.exit()
    return results.recv_bytes()


def _refusal(cap: str) -> bytes:
    return msgpack.encode(Reply(refusal=f"the image takes more than the limit of {cap} to process; scale it down"))


def _run_child(original: bytes, caps: Caps, results: Connection) -> NoReturn:
    try:
        # The time that counts is the processor's, so that a busy machine doesn't fail a good image.
        resource.setrlimit(resource.RLIMIT_CPU, (caps.cpu_seconds, caps.cpu_seconds + 5))
        try:
            reply = Reply(render(original))
        except Invalid as refusal:
            reply = Reply(refusal=str(refusal))
        except MemoryError:
            reply = Reply(outage="the machine is out of memory")
        results.send_bytes(msgpack.encode(reply))
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)


if __name__ == "__main__":
    main()

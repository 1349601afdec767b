"""Renders images in child processes, under caps on time and memory, and shares those processes among accounts."""

import asyncio
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from weakref import WeakValueDictionary

import msgspec
from msgspec import Struct, msgpack

from feed_server.media.formats import Rendered
from feed_storage.errors import Invalid, Unavailable

SLOTS = 3


class Caps(Struct, frozen=True):
    """For one image."""

    cpu_seconds: int = 30
    memory_mib: int = 2048
    # Ends a decoder that hangs. The upload can then be finished again.
    wall_seconds: int = 300


class Reply(Struct, frozen=True):
    renditions: list[Rendered] = []
    # Why the image will never be rendered, or why it could not be just now.
    refusal: str = ""
    outage: str = ""


class RenderPool:
    def __init__(self, caps: Caps | None = None) -> None:
        self._slots = [_Slot(caps or Caps()) for _ in range(SLOTS)]
        # Last in, first out, so that a quiet server starts only one process.
        self._free = asyncio.LifoQueue[_Slot]()
        for slot in self._slots:
            self._free.put_nowait(slot)
        self._turns = asyncio.Semaphore(SLOTS)
        self._account_turns = WeakValueDictionary[int, asyncio.Lock]()

    async def render(self, account: int, read: Callable[[], Awaitable[bytes]]) -> list[Rendered]:
        """An account has one slot at a time, and then queues behind the others. Its image is read only in its turn."""
        async with self._account_turns.setdefault(account, asyncio.Lock()), self._turns:
            slot = self._free.get_nowait()
            try:
                reply = await slot.render(await read())
            finally:
                self._free.put_nowait(slot)
        if reply.outage:
            raise Unavailable(f"the image could not be processed, because {reply.outage}; try again")
        if reply.refusal:
            raise Invalid(reply.refusal)
        return reply.renditions

    def close(self) -> None:
        for slot in self._slots:
            slot.close()


class _Slot:
    """One supervisor process, started when it is first needed and again if it has died."""

    def __init__(self, caps: Caps) -> None:
        self._caps = caps
        # One thread, so that a request never overlaps with one whose caller was cancelled.
        self._thread = ThreadPoolExecutor(1, "render")
        self._running: tuple[subprocess.Popen[bytes], Connection] | None = None
        # Held while the process starts or stops, which both threads can make it do.
        self._lock = threading.Lock()
        self._is_closed = False

    async def render(self, original: bytes) -> Reply:
        return await asyncio.get_running_loop().run_in_executor(self._thread, self._ask, original)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._kill()
        self._thread.shutdown(cancel_futures=True)
        self._stop()

    def _ask(self, original: bytes) -> Reply:
        try:
            connection = self._connect()
            connection.send_bytes(original)
            return msgpack.decode(connection.recv_bytes(), type=Reply)
        except (EOFError, OSError):
            self._stop()
            return Reply(outage="its process ended or did not start")

    def _connect(self) -> Connection:
        if self._running and self._running[0].poll() is not None:
            self._stop()
        with self._lock:
            if self._is_closed:
                raise EOFError
            if not self._running:
                ours, theirs = Pipe()
                command = (sys.executable, "-P", "-m", f"{__package__}.supervisor", msgspec.json.encode(self._caps))
                with theirs:
                    # In a session of its own, so that Ctrl-C reaches only the server, which then stops it.
                    process = subprocess.Popen(
                        command, stdin=theirs.fileno(), stdout=subprocess.DEVNULL, start_new_session=True
                    )
                self._running = process, ours
            return self._running[1]

    def _kill(self) -> None:
        """Also kills the process that it has forked. Once it has been waited for, its ID may be another's."""
        if self._running and self._running[0].returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._running[0].pid, signal.SIGKILL)

    def _stop(self) -> None:
        with self._lock:
            self._kill()
            if self._running:
                process, connection = self._running
                process.wait()
                connection.close()
                self._running = None

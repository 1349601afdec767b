"""The roles that a process can play, the locks that show which are running, and the signals that stop them."""

import asyncio
import fcntl
import secrets
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import StrEnum
from pathlib import Path
from typing import IO

from feed_storage.errors import Conflict

_ADDRESSES = "server-*.address"


class Role(StrEnum):
    SERVER = "server"
    WORKER = "worker"
    RANKER = "ranker"


def _lock(file: IO[str], mode: int, attempts: int) -> bool:
    for attempt in range(attempts):
        time.sleep(0.01 * bool(attempt))
        try:
            fcntl.flock(file, mode | fcntl.LOCK_NB)
        except BlockingIOError:
            continue
        return True
    return False


def is_running(data_dir: Path, role: str) -> bool:
    try:
        with (data_dir / f"{role}.lock").open("r+") as file:
            return not _lock(file, fcntl.LOCK_EX, attempts=1)
    except FileNotFoundError:
        return False


@contextmanager
def running(data_dir: Path, role: str, *, alone: bool) -> Iterator[None]:
    with (data_dir / f"{role}.lock").open("a") as file:
        # `is_running` holds the lock for an instant. Once it is ours, processes that name their roles may join.
        if not (_lock(file, fcntl.LOCK_EX if alone else fcntl.LOCK_SH, 20) and _lock(file, fcntl.LOCK_SH, 20)):
            raise Conflict(
                f"another server is using the data directory {data_dir}: stop it, set HOMEFEED_DATA_DIR,"
                " or add a process to it with --role"
            )
        yield


def server_addresses(data_dir: Path) -> list[str]:
    """The gRPC addresses of the directory's servers. Removes the files that killed servers have left."""
    addresses = []
    for path in data_dir.glob(_ADDRESSES):
        with suppress(FileNotFoundError), path.open() as file:
            # A server locks its file before it writes to it, so an empty file's server may be about to lock it.
            if not (address := file.read()):
                continue
            if _lock(file, fcntl.LOCK_SH, attempts=1):
                path.unlink()
            else:
                addresses.append(address)
    return addresses


@contextmanager
def publishing_address(data_dir: Path, address: str) -> Iterator[None]:
    """Lets `server_addresses` find this process for as long as it lives."""
    server_addresses(data_dir)
    path = data_dir / _ADDRESSES.replace("*", secrets.token_hex(4))
    with path.open("x") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.write(address)
        file.flush()
        try:
            yield
        finally:
            path.unlink(missing_ok=True)


def stop_requested() -> asyncio.Event:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop

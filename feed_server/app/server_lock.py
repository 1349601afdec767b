"""Which processes are running on a data directory."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from feed_storage.errors import Conflict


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
    with (data_dir / f"{role}.lock").open("a") as file:
        return not _lock(file, fcntl.LOCK_EX, attempts=1)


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

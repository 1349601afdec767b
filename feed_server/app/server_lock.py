"""One server for each data directory."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from feed_storage.errors import Conflict

_NAME = "server.lock"


def _try_lock(file: IO[str], mode: int) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def is_serving(data_dir: Path) -> bool:
    with (data_dir / _NAME).open("a") as file:
        return not _try_lock(file, fcntl.LOCK_SH)


@contextmanager
def serving(data_dir: Path) -> Iterator[None]:
    with (data_dir / _NAME).open("a") as file:
        # `is_serving` holds the lock for an instant.
        for _ in range(10):
            if _try_lock(file, fcntl.LOCK_EX):
                yield
                return
            time.sleep(0.02)
    raise Conflict(f"another server is using the data directory {data_dir}: stop it, or set HOMEFEED_DATA_DIR")

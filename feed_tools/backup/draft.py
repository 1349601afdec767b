"""A file that has no name until it is whole, so that a killed backup leaves no hidden copy of users' data."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

_OWNER_ONLY = 0o600


@contextmanager
def drafting(path: Path) -> Iterator[IO[bytes]]:
    """Only its owner can read the file. Raises `FileExistsError` rather than replace one."""
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        with _unnamed(path.parent) as draft:
            yield draft
            _sync(draft)
            try:
                os.link(f"/proc/self/fd/{draft.fileno()}", path.name, dst_dir_fd=folder)
            except OSError:
                _copy(draft, path)
        os.fsync(folder)
    finally:
        os.close(folder)


def _unnamed(folder: Path) -> IO[bytes]:
    """Only Linux, on most of its file systems, can give such a file a name later. Elsewhere it must be copied."""
    try:
        return os.fdopen(os.open(folder, getattr(os, "O_TMPFILE", 0) | os.O_RDWR, _OWNER_ONLY), "w+b")
    except OSError:
        return tempfile.TemporaryFile(dir=folder)


def _copy(draft: IO[bytes], path: Path) -> None:
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, _OWNER_ONLY)
    try:
        with os.fdopen(descriptor, "wb") as copy:
            draft.seek(0)
            shutil.copyfileobj(draft, copy)
            _sync(copy)
    except BaseException:
        path.unlink()
        raise


def _sync(file: IO[bytes]) -> None:
    file.flush()
    os.fsync(file.fileno())

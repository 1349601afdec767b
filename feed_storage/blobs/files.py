"""Blobs in a directory."""

import asyncio
import errno
import fcntl
import os
import secrets
import shutil
from collections.abc import AsyncIterable, AsyncIterator, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import islice, takewhile
from pathlib import Path
from typing import BinaryIO

from feed_storage.blobs.contract import CHUNK_BYTES, check_key
from feed_storage.errors import Unavailable

_DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES, errno.EIO)


@dataclass(frozen=True)
class FileBlobs:
    directory: Path

    async def put(self, key: str, content: bytes) -> None:
        def write() -> None:
            with _whole(self._path(key)) as file:
                file.write(content)

        await asyncio.to_thread(write)

    async def put_stream(self, key: str, chunks: AsyncIterable[bytes]) -> None:
        with ExitStack() as stack:
            file = stack.enter_context(_whole(self._path(key)))
            async for chunk in chunks:
                await asyncio.to_thread(file.write, chunk)
            await asyncio.to_thread(stack.pop_all().close)

    async def get(self, key: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return await asyncio.to_thread(self._path(key).read_bytes)
        return None

    async def get_stream(self, key: str) -> AsyncIterator[bytes]:
        with suppress(FileNotFoundError), await asyncio.to_thread(self._path(key).open, "rb") as file:
            while chunk := await asyncio.to_thread(file.read, CHUNK_BYTES):
                yield chunk
            yield b""

    async def size(self, key: str) -> int | None:
        with suppress(FileNotFoundError):
            return (await asyncio.to_thread(self._path(key).stat)).st_size
        return None

    async def part(self, key: str, start: int, length: int) -> bytes | None:
        def read() -> bytes:
            with self._path(key).open("rb") as file:
                file.seek(start)
                return file.read(length)

        with suppress(FileNotFoundError):
            return await asyncio.to_thread(read)
        return None

    async def list(self, prefix: str, after: str = "", limit: int | None = None) -> list[str]:
        return await asyncio.to_thread(lambda: [*islice(self._keys(prefix, after), limit)])

    async def total_size(self, prefix: str) -> int:
        def add_up() -> int:
            total = 0
            for folder, _, names in os.walk(self._path(prefix)):
                for name in names:
                    with suppress(FileNotFoundError):
                        total += Path(folder, name).stat().st_size
            return total

        return await asyncio.to_thread(add_up)

    async def delete(self, key: str) -> None:
        await asyncio.to_thread(self._path(key).unlink, missing_ok=True)

    async def clear(self, prefix: str) -> None:
        def remove(folder: Path) -> None:
            # A file that another process deletes first stops `rmtree` short.
            while folder.exists():
                with suppress(FileNotFoundError):
                    shutil.rmtree(folder)

        await asyncio.to_thread(remove, self._path(prefix))

    async def drop_drafts(self, prefix: str) -> None:
        def remove() -> None:
            for draft in self._path(prefix).rglob("." + "[0-9a-f]" * 16):
                with suppress(FileNotFoundError, BlockingIOError), draft.open("rb") as file:
                    # A live writer locks its draft before it writes the first byte.
                    if file.read(1):
                        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                        draft.unlink()

        await asyncio.to_thread(remove)

    def _keys(self, prefix: str, after: str) -> Iterator[str]:
        """Ascending. It opens a folder only when it gets there, and none that lies wholly before `after`."""
        keys = []
        with suppress(FileNotFoundError, NotADirectoryError), os.scandir(self._path(prefix)) as entries:
            keys = sorted(prefix + entry.name + "/" * entry.is_dir() for entry in entries if entry.name[0] != ".")
        for key in keys:
            if not key.endswith("/"):
                yield from [key] * (key > after)
            elif key > after or after.startswith(key):
                yield from self._keys(key, after)

    def _path(self, key: str) -> Path:
        return self.directory / check_key(key)


@contextmanager
def _whole(path: Path) -> Iterator[BinaryIO]:
    draft = path.with_name(f".{secrets.token_hex(8)}")
    try:
        new_folders = list(takewhile(lambda folder: not folder.exists(), path.parents))
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield file
            file.flush()
            os.fsync(file.fileno())
            draft.replace(path)
        # Or a power cut could lose the file's name, after the log has dropped the events that it holds.
        for named in (path, *new_folders):
            _sync_folder(named.parent)
    except OSError as error:
        if error.errno in _DISK_FAULTS:
            raise Unavailable(f"the data directory can't be written to ({error.strerror})") from error
        raise
    finally:
        with suppress(OSError):
            draft.unlink()


def _sync_folder(folder: Path) -> None:
    # Another process may have cleared it already.
    with suppress(FileNotFoundError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

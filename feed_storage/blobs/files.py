"""Blobs in a directory."""

import asyncio
import os
import secrets
import shutil
from collections.abc import AsyncIterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from feed_storage.blobs.contract import check_key


@dataclass(frozen=True)
class FileBlobs:
    directory: Path

    async def put(self, key: str, content: bytes) -> None:
        def write() -> None:
            with _whole(self._path(key)) as file:
                file.write(content)

        await asyncio.to_thread(write)

    async def put_stream(self, key: str, chunks: AsyncIterable[bytes]) -> None:
        """Keeps nothing if the chunks end in an error."""
        with ExitStack() as stack:
            file = stack.enter_context(_whole(self._path(key)))
            async for chunk in chunks:
                await asyncio.to_thread(file.write, chunk)
            await asyncio.to_thread(stack.pop_all().close)

    async def get(self, key: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return await asyncio.to_thread(self._path(key).read_bytes)
        return None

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
        def keys() -> list[str]:
            found = (Path(folder, name) for folder, _, names in os.walk(self._path(prefix)) for name in names)
            whole = (path.relative_to(self.directory).as_posix() for path in found if path.name[0] != ".")
            return sorted(key for key in whole if key > after)[:limit]

        return await asyncio.to_thread(keys)

    async def delete(self, key: str) -> None:
        await asyncio.to_thread(self._path(key).unlink, missing_ok=True)

    async def clear(self, prefix: str) -> None:
        def remove(folder: Path) -> None:
            # A file that another process deletes first stops `rmtree` short.
            while folder.exists():
                with suppress(FileNotFoundError):
                    shutil.rmtree(folder)

        await asyncio.to_thread(remove, self._path(prefix))

    def _path(self, key: str) -> Path:
        return self.directory / check_key(key)


@contextmanager
def _whole(path: Path) -> Iterator[BinaryIO]:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(8)}")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)

"""Whole files by key: what models and the event log need of a directory or a bucket."""

import asyncio
import os
import secrets
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol


class Blobs(Protocol):
    """Keys are paths with `/`. A reader sees a blob whole or not at all."""

    async def put(self, key: str, content: bytes) -> None: ...

    async def get(self, key: str) -> bytes | None: ...

    async def list(self, prefix: str) -> list[str]:
        """The keys below a prefix that ends in `/`, ascending."""

    async def delete(self, key: str) -> None:
        """A key that isn't there is no error."""


@dataclass(frozen=True)
class FileBlobs:
    directory: Path

    async def put(self, key: str, content: bytes) -> None:
        await asyncio.to_thread(_write_whole, self._path(key), content)

    async def get(self, key: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return await asyncio.to_thread(self._path(key).read_bytes)
        return None

    async def list(self, prefix: str) -> list[str]:
        def keys() -> list[str]:
            found = (Path(folder, name) for folder, _, names in os.walk(self._path(prefix)) for name in names)
            return sorted(path.relative_to(self.directory).as_posix() for path in found if path.name[0] != ".")

        return await asyncio.to_thread(keys)

    async def delete(self, key: str) -> None:
        await asyncio.to_thread(self._path(key).unlink, missing_ok=True)

    def _path(self, key: str) -> Path:
        if key.startswith("/") or ".." in key.split("/"):
            raise ValueError(f"the key {key!r} leads out of the directory")
        return self.directory / key


def _write_whole(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(8)}")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)

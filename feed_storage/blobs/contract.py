"""What a store of blobs must do."""

from collections.abc import AsyncIterable, AsyncIterator
from typing import Protocol

CHUNK_BYTES = 1 << 20


class Blobs(Protocol):
    """Keys are paths with `/`, and prefixes end in it. A reader sees a blob whole or not at all.

    A write that the disk or the bucket refuses raises `Unavailable`.
    """

    async def put(self, key: str, content: bytes) -> None: ...

    async def put_stream(self, key: str, chunks: AsyncIterable[bytes]) -> None:
        """Keeps nothing if the chunks end in an error."""

    async def get(self, key: str) -> bytes | None: ...

    def get_stream(self, key: str) -> AsyncIterator[bytes]:
        """One version of the blob, in chunks, of which the last is empty. A missing blob has no chunks at all."""

    async def size(self, key: str) -> int | None: ...

    async def part(self, key: str, start: int, length: int) -> bytes | None:
        """Up to `length` bytes, which is above 0. Fewer where the blob ends."""

    async def list(self, prefix: str, after: str = "", limit: int | None = None) -> list[str]:
        """The keys below a prefix that sort after `after`, ascending."""

    async def total_size(self, prefix: str) -> int:
        """The bytes of all blobs below a prefix."""

    async def delete(self, key: str) -> None:
        """A key that isn't there is no error."""

    async def clear(self, prefix: str) -> None:
        """Deletes all below a prefix."""

    async def drop_drafts(self, prefix: str) -> None:
        """Deletes the half-written blobs that killed writers left below a prefix, which `list` doesn't show."""


def check_key(key: str) -> str:
    if not key or key.startswith("/") or ".." in key.split("/"):
        raise ValueError(f"the key {key!r} leads out of the directory")
    return key

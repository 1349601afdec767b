"""Which files make up the archive. Each partition of the log has a catalog of its own, so that none holds up another.

A catalog is a blob, and a document of the store names the current one. A writer puts its files, puts a catalog that
lists them, and swaps the document. So a file counts from the same instant as the offset that it reaches, however
often a writer dies or another takes over.
"""

import asyncio
import secrets
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from msgspec import Struct, msgpack
from msgspec.structs import replace

from feed_storage.archive.parquet import ArchiveFile, FileGone
from feed_storage.blobs import Blobs
from feed_storage.errors import Unavailable
from feed_storage.store.contract import Documents

# What the names of the archive's blobs and documents begin with.
PREFIX = "archive/"

_FOLDER, _MARKER = f"{PREFIX}folder", "README.txt"
_MARKER_TEXT = b"This is the history of a homefeed store. Read it as you like, but change nothing.\n"


class Catalog(Struct, frozen=True):
    # The files hold the partition's events below this offset.
    offset: int = 0
    files: tuple[ArchiveFile, ...] = ()
    # Raising it keeps out every file that is being written at that moment.
    epoch: int = 0
    # The latest round of erasure. Until it is done: its accounts, and the keys of the files that may hold them.
    erasure: int = 0
    leaving: tuple[int, ...] = ()
    unchecked: frozenset[str] = frozenset()


@dataclass
class Catalogs:
    documents: Documents
    blobs: Blobs
    _folder: str = ""
    _latest: dict[int, tuple[bytes, Catalog]] = field(default_factory=dict)

    async def folder(self) -> str | None:
        """The prefix of this store's files, or None if nothing was ever archived.

        It is random, so that no store takes another's files for its own. Raises `Unavailable` in a process that
        doesn't see it, which would otherwise archive to a disk that no other process reads.
        """
        if not self._folder and (stored := await self.documents.get(_FOLDER)):
            if await self.blobs.size(stored.decode() + _MARKER) is None:
                raise Unavailable(
                    f"the history's archive, {stored.decode()}, is not in this process's data directory or bucket:"
                    " give all processes the same HOMEFEED_BLOB_URL, and copy that folder there"
                )
            self._folder = stored.decode()
        return self._folder or None

    async def begin(self, proposal: str = "") -> str:
        """Returns the folder, which it makes if the store has none."""
        while (folder := await self.folder()) is None:
            proposal = proposal or new_folder()
            await self.blobs.put(proposal + _MARKER, _MARKER_TEXT)
            if not await self.documents.swap(_FOLDER, None, proposal.encode()):
                await self.blobs.clear(proposal)
        return folder

    async def other_folders(self) -> list[str]:
        """Those that other stores have left in the same data directory or bucket."""
        folders, after = [], ""
        while keys := await self.blobs.list(PREFIX, after, limit=1):
            folders.append(PREFIX + keys[0].split("/")[1] + "/")
            # This sorts after every key in the folder.
            after = max(folders[-1] + "~", keys[0])
        return sorted(set(folders) - {await self.folder()})

    async def folder_of(self, partition: int) -> str:
        return f"{await self.begin()}{partition}/"

    async def get(self, partition: int) -> Catalog:
        return (await self._current(partition))[1]

    async def of_all(self, partitions: Collection[int]) -> dict[int, Catalog]:
        await self.folder()
        return dict(zip(partitions, await asyncio.gather(*map(self.get, partitions)), strict=True))

    async def change(self, partition: int, changed: Callable[[Catalog], Catalog]) -> Catalog:
        """`changed` runs again if another writer was first. Returns the catalog as it then is."""
        while True:
            old_key, old = await self._current(partition)
            if (new := changed(old)) == old:
                return old
            key = f"{await self.folder_of(partition)}{secrets.token_hex(8)}.catalog"
            await self.blobs.put(key, msgpack.encode(new))
            if await self.documents.swap(f"{PREFIX}{partition}", old_key, key.encode()):
                self._latest[partition] = key.encode(), new
                if old_key:
                    await self.blobs.delete(old_key.decode())
                return new
            await self.blobs.delete(key)

    async def sweep(self, partition: int) -> None:
        """Deletes what dead writers left: files that never entered the catalog, and those that have left it."""
        folder = await self.folder_of(partition)
        await self.blobs.drop_drafts(folder)
        found = set(await self.blobs.list(folder))
        if found - await self._in_use(partition):
            # A live writer may be about to list one of these. This makes it begin again.
            await self.change(partition, lambda old: replace(old, epoch=old.epoch + 1))
            for key in found - await self._in_use(partition):
                await self.blobs.delete(key)

    async def _in_use(self, partition: int) -> set[str]:
        key, catalog = await self._current(partition)
        return {(key or b"").decode(), *(file.key for file in catalog.files)}

    async def _current(self, partition: int) -> tuple[bytes | None, Catalog]:
        missing = None
        while key := await self.documents.get(f"{PREFIX}{partition}"):
            if (latest := self._latest.get(partition)) and latest[0] == key:
                return latest
            if key == missing:
                raise FileGone(key.decode())
            if (content := await self.blobs.get(key.decode())) is not None:
                self._latest[partition] = key, msgpack.decode(content, type=Catalog)
                return self._latest[partition]
            missing = key
        return None, Catalog()


def new_folder() -> str:
    return f"{PREFIX}{secrets.token_hex(4)}/"

"""Publishing versions, loading them by name, and keeping an evaluation beside each."""

import asyncio
import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

import msgspec
from msgspec.structs import replace

from feed_storage.blobs import Blobs
from feed_storage.errors import Conflict, NotAllowed
from feed_storage.records.clock import Clock
from feed_storage.store.contract import Documents
from ranker.registry.ledger import DEFAULT, Ledger, RegistryState
from ranker.version import (
    MANIFEST,
    Manifest,
    Version,
    check_version_name,
    from_files,
    head_file,
    read_manifest,
    to_files,
)

MOST_VERSIONS = 500

_EVALUATION = "evaluation.json"
# The wheel carries `models` inside this package; a checkout has it beside the package.
_PACKAGE = Path(__file__).parents[1]
BUILT_IN = (_PACKAGE if (_PACKAGE / "models").is_dir() else _PACKAGE.parent) / "models" / DEFAULT


class Pins(Protocol):
    """Keeps the versions that experiments and feeds need."""

    async def withdraw(self, name: str, folder: str) -> None:
        """Refuses if the version is pinned, and otherwise keeps it from being pinned, in one write."""

    async def offer_again(self, folder: str) -> None:
        """Undoes one `withdraw`."""

    async def check_promotion(self, name: str, heads: Mapping[str, object]) -> None:
        """Refuses if a feed that goes by the live version could not be ranked with these heads."""

    async def in_use(self) -> set[str]:
        """The versions that feeds name, which rankers hold ready."""


class Registry:
    """Stores versions without checking that they can score. `ModelAdmin` tries each one out first."""

    def __init__(self, documents: Documents, blobs: Blobs, clock: Clock, pins: Pins | None = None) -> None:
        self.ledger = Ledger(documents, clock)
        self._blobs, self.pins = blobs, pins

    async def live(self) -> str:
        return (await self.ledger.state()).live

    async def check_free(self, name: str) -> None:
        """Lets long work fail before it starts."""
        _check_free(await self.ledger.state(), check_version_name(name))

    async def publish(self, version: Version, actor: str) -> None:
        """Makes it known, not live. The files are written first, so a version is there wholly or not at all."""
        await self.check_free(version.name)
        folder, files = f"{version.name}-{secrets.token_hex(4)}", to_files(version)

        def add(state: RegistryState) -> RegistryState:
            _check_free(state, version.name)
            return replace(state, folders=state.folders | {version.name: folder})

        for file, content in files.items():
            await self._blobs.put(_key(folder, file), content)
        try:
            await self.ledger.change(actor, "add", version.name, add)
        except (Conflict, NotAllowed):
            await self._erase(folder)
            raise

    async def remove(self, name: str, actor: str) -> None:
        seen = await self.ledger.state()
        folder = seen.folder(name)

        def remove(state: RegistryState) -> RegistryState:
            if state.folder(name) != folder:
                raise NotAllowed(f"name: {name} was removed and added again meanwhile; look again")
            if name == DEFAULT:
                raise NotAllowed(f"name: {DEFAULT} is built in")
            if name == state.live:
                raise NotAllowed(f"name: {name} is live; promote another version first")
            if state.shadow and name == state.shadow.version:
                raise NotAllowed(f"name: {name} is in shadow; end that first with `homefeed model shadow --off`")
            folders = {other: its for other, its in state.folders.items() if other != name}
            return replace(state, folders=folders, earlier=tuple(other for other in state.earlier if other != name))

        # A version that can't be removed is not withdrawn even for a moment.
        remove(seen)
        if self.pins:
            await self.pins.withdraw(name, folder)
        try:
            await self.ledger.change(actor, "remove", name, remove)
        except NotAllowed:
            if self.pins and folder in (await self.ledger.state()).folders.values():
                await self.pins.offer_again(folder)
            raise
        await self._erase(folder)

    async def manifest(self, name: str) -> Manifest:
        return read_manifest(name, await self._read(await self._folder(name), MANIFEST))

    async def load(self, name: str) -> Version:
        folder = await self._folder(name)
        manifest = read_manifest(name, await self._read(folder, MANIFEST))
        files = {file: await self._read(folder, file) for file in map(head_file, manifest.heads)}
        return await asyncio.to_thread(from_files, name, manifest, files)

    async def save_evaluation(self, name: str, evaluation: Mapping[str, Any]) -> None:
        """Replaces the version's earlier one."""
        await self._blobs.put(_key(await self._folder(name), _EVALUATION), msgspec.json.encode(evaluation))

    async def evaluation(self, name: str) -> dict[str, Any] | None:
        content = await self._blobs.get(_key(await self._folder(name), _EVALUATION))
        return msgspec.json.decode(content, type=dict[str, Any]) if content else None

    async def _folder(self, name: str) -> str:
        return (await self.ledger.state()).folder(name)

    async def _read(self, folder: str, file: str) -> bytes | None:
        if folder == DEFAULT:
            return await asyncio.to_thread(_read_built_in, file)
        return await self._blobs.get(_key(folder, file))

    async def _erase(self, folder: str) -> None:
        for key in await self._blobs.list(_key(folder, "")):
            await self._blobs.delete(key)


def _key(folder: str, file: str) -> str:
    return f"models/{folder}/{file}"


def _read_built_in(file: str) -> bytes | None:
    return (BUILT_IN / file).read_bytes() if (BUILT_IN / file).is_file() else None


def _check_free(state: RegistryState, name: str) -> None:
    if name in state.folders:
        raise Conflict(f"name: version {name} exists, and versions never change; choose another name")
    if len(state.folders) >= MOST_VERSIONS:
        raise NotAllowed(f"name: there are {MOST_VERSIONS} versions already; free one with `homefeed model remove`")

"""The versions that this process holds ready, kept in step with the registry."""

import asyncio
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

import structlog

from feed_storage.errors import FeedError, Unavailable
from feed_storage.tasks import Tasks
from ranker.registry.ledger import DEFAULT, RegistryState
from ranker.registry.versions import Registry
from ranker.scoring.scorer import Scorer
from ranker.version import Version

MOST_LOADED = 8

_RETRY_SECONDS = 2

log = structlog.get_logger()


@dataclass(frozen=True)
class _Load:
    task: asyncio.Task[Scorer]
    began: float

    def failed(self) -> bool:
        return self.task.done() and self.task.exception() is not None


class LoadedVersions:
    def __init__(self, registry: Registry, prepare: Callable[[Version], Awaitable[Scorer]], tasks: Tasks) -> None:
        self._registry = registry
        self._prepare = prepare
        self._tasks = tasks
        # By folder, not by name, since a removed version's name can be used again.
        self._loads: OrderedDict[str, _Load] = OrderedDict()
        self._live: Scorer | None = None
        # By name: why a version could not be served when that was last tried.
        self._faults: dict[str, str] = {}
        self._in_use: set[str] = set()
        self.state = RegistryState()

    def live(self) -> Scorer:
        if not self._live:
            raise Unavailable(f"no model could be loaded: {self._faults.get(self.state.live)}")
        return self._live

    def ready(self, name: str | None) -> Scorer | None:
        """That version, or without a name the live one, if it is loaded."""
        if not name:
            return self._live
        load = self._loads.get(self.state.folders.get(name, ""))
        return load.task.result() if load and load.task.done() and not load.failed() else None

    def live_fault(self) -> str:
        """Why the live version is not the one that ranks here, if it isn't."""
        return self._faults.get(self.state.live, "")

    async def named(self, name: str) -> Scorer:
        """Loading goes on if the caller gives up, so a later call finds the version ready."""
        folder, now = self.state.folder(name), asyncio.get_running_loop().time()
        load = self._loads.get(folder)
        if not load or (load.failed() and now > load.began + _RETRY_SECONDS):
            load = self._loads[folder] = _Load(self._tasks.start(self._load(name)), now)
        self._loads.move_to_end(folder)
        if len(self._loads) > MOST_LOADED + len(self._in_use):
            self._loads.popitem(last=False)
        if load.failed():
            # A new error each time: raising the stored one again and again would grow its traceback without end.
            raise Unavailable(str(load.task.exception()))
        return await asyncio.shield(load.task)

    async def start(self) -> None:
        """If the live version is bad, serves what a server that had been running all along would."""
        self.state = await self._registry.ledger.state()
        for name in dict.fromkeys([self.state.live, *reversed(self.state.earlier), DEFAULT]):
            if await self._serve(name):
                return

    async def follow(self) -> None:
        self.state = await self._registry.ledger.state()
        await self._serve(self.state.live)

    async def load_for_feeds(self) -> None:
        """Loads the versions that feeds name, before a page has to wait for one. A page reports any that is bad."""
        self._in_use = await self._registry.pins.in_use() if self._registry.pins else set()
        for name in self._in_use:
            with suppress(FeedError):
                await self.named(name)

    async def _serve(self, name: str) -> bool:
        try:
            scorer = await self.named(name)
        except FeedError as error:
            if str(error) != self._faults.get(name):
                log.error("a model version can't be served", version=name, cause=str(error))
            self._faults[name] = str(error)
            return False
        self._faults.pop(name, None)
        # The first load is not news, and every command that ranks would begin its output with it.
        if self._live and scorer is not self._live:
            log.info("serving another model version", version=name)
        self._live = scorer
        return True

    async def _load(self, name: str) -> Scorer:
        return await self._prepare(await self._registry.load(name))

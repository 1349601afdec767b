"""What the benchmarks of one run share: networks and models, each built once, and a server on the base network."""

import asyncio
import pickle
import shutil
import sys
from collections.abc import Callable, Coroutine, Iterator
from contextlib import AbstractAsyncContextManager, ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, TypeVar

import numpy as np
import uvloop

from benchmarks import models
from benchmarks.networks import Network, build_network, viewers
from benchmarks.pages import pages_of
from benchmarks.parts import PATIENT, RedisServer, Server
from benchmarks.scales import Scale
from feature_store.registration import is_registered, register, repo_path
from feed_server.app.core import Core, open_core
from feed_server.app.settings import Settings
from ranker.version import Version

T = TypeVar("T")


def core_on(data_dir: Path, **settings: Any) -> AbstractAsyncContextManager[Core]:
    """In this process, which a baseline may hold up; and without the user's settings, so not on their data."""
    return open_core(Settings.model_construct(None, data_dir=data_dir, **PATIENT, **settings))


class Lab:
    def __init__(
        self, scale: Scale, kept: Path, scratch: Path, stack: ExitStack, patient: bool, minutes: float, cql: str | None
    ) -> None:
        self.scale, self.kept, self.results = scale, kept, kept / "results"
        self.patient, self.minutes, self.cql = patient, minutes, cql
        self._scratch, self._stack = scratch, stack
        self._built: set[str] = set()
        # gRPC's asyncio side wants one loop for the life of a process.
        self._runner = stack.enter_context(asyncio.Runner(loop_factory=uvloop.new_event_loop))

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        return self._runner.run(work)

    def folder(self) -> Path:
        return Path(mkdtemp(dir=self._scratch))

    def once(self, name: str, build: Callable[[Path], T], *, fresh: bool = False) -> T:
        """Builds in a folder of its own, unless an earlier run has. With `fresh`, unless this run has."""
        folder = self.kept / name
        record = folder / "built.pickle"
        if not record.exists() or (fresh and name not in self._built):
            print(f"Building {name} ...", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            record.write_bytes(pickle.dumps(build(folder)))
            self._built.add(name)
        built: T = pickle.loads(record.read_bytes())
        return built

    def network(self, times: int = 1, *, fresh: bool = False) -> Network:
        return self.once(f"network-{times}x", lambda folder: build_network(folder, self.scale, times), fresh=fresh)

    def copy(self, times: int = 1) -> Path:
        """A data directory to use up, so that what is kept stays as it was built."""
        return self.copy_of(self.network(times).data_dir)

    def copy_of_large(self) -> Path:
        return self.copy_of(
            self.once("network-large", lambda folder: build_network(folder, self.scale.large, 1)).data_dir
        )

    def copy_of(self, data_dir: Path) -> Path:
        return Path(shutil.copytree(data_dir, self.folder() / "data", ignore=_SOCKETS))

    @cached_property
    def sample(self) -> models.Sample:
        async def take(data_dir: Path) -> models.Sample:
            async with core_on(data_dir) as core:
                some = viewers(self.scale)[: self.scale.sampled]
                return await models.take_sample(core, {each: await models.newest_followed(core, each) for each in some})

        return self.run(take(self.copy()))

    def version(self, leaves: int = 31) -> Version:
        trees = self.scale.trees
        return self.once(f"models-{leaves}", lambda _: models.fit(np.concatenate(self.sample.values), trees, leaves))

    def redis(self) -> RedisServer:
        return RedisServer(self.folder())

    def server(self, data_dir: Path, *arguments: str, version: Version | None = None, **settings: Any) -> Server:
        """Not started yet, with this version live, or else the six models."""

        async def make_live(version: Version) -> None:
            async with core_on(data_dir, **settings) as core:
                await models.make_live(core, version)

        self.run(make_live(version or self.version()))
        # Otherwise a server does this itself, once, in the middle of a measurement.
        self.once("feast", register, fresh=not is_registered(self.kept / "feast"))
        shutil.copytree(repo_path(self.kept / "feast"), repo_path(data_dir), dirs_exist_ok=True)
        # A server warms an hour's feeds a minute after it starts, and a short run would charge all that to pages.
        server = Server(data_dir, *arguments, warm_feeds_per_hour=0, **settings)
        if not self.patient:
            server.settings = {name: value for name, value in server.settings.items() if name not in PATIENT}
        return server

    @cached_property
    def shared_server(self) -> Server:
        return self._stack.enter_context(self.server(self.copy()))

    @cached_property
    def large_server(self) -> Server:
        return self._stack.enter_context(self.serving_large())

    @contextmanager
    def serving_large(self, **settings: Any) -> Iterator[Server]:
        """On the large network. Each of its viewers has read their feed once."""

        async def warm(server: Server) -> None:
            async with pages_of(server) as pages:
                await pages.warm(viewers(self.scale.large), times=1)

        with self.server(self.copy_of_large(), **settings) as server:
            self.run(warm(server))
            yield server


_SOCKETS = shutil.ignore_patterns("*.sock")

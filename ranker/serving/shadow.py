"""Scores a sample of sessions again with the version in shadow, after their requests have been answered."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

import numpy as np
import structlog
from numpy.typing import NDArray

from feature_store.request import FeatureRequest
from feed_storage.errors import FeedError
from feed_storage.store.contract import Documents
from feed_storage.tasks import Tasks
from ranker.ranking import Ranking
from ranker.registry.agreement import Agreement, add_agreement
from ranker.registry.ledger import Shadow
from ranker.serving.executor import BoundedExecutor
from ranker.serving.loaded import LoadedVersions

_MOST_WAITING = 8
_PATIENCE_SECONDS = 10

ReadValues = Callable[[FeatureRequest, Sequence[str]], Awaitable[NDArray[np.float32]]]

log = structlog.get_logger()


class ShadowScoring:
    def __init__(self, loaded: LoadedVersions, read: ReadValues, documents: Documents, tasks: Tasks) -> None:
        self._loaded = loaded
        self._read = read
        self._documents = documents
        self._tasks = tasks
        self._executor = BoundedExecutor("shadow scoring", threads=1, backlog=_MOST_WAITING)
        self._waiting = 0
        self._unsaved: Agreement | None = None
        self._last_fault = ""

    def offer(self, request: FeatureRequest, served: Ranking) -> None:
        state = self._loaded.state
        if not (shadow := state.shadow) or served.model_version != state.live or len(request.rows) < 2:
            return
        if random.random() >= shadow.sample:
            return
        if self._waiting >= _MOST_WAITING:
            self._count(Agreement(shadow.run, dropped=1))
            return
        self._waiting += 1
        self._tasks.start(self._compare(shadow, request, served))

    async def keep_up(self) -> None:
        """Saves what was counted, and has the version ready for the next session."""
        if unsaved := self._unsaved:
            self._unsaved = None
            await add_agreement(self._documents, unsaved)
        if shadow := self._loaded.state.shadow:
            with suppress(FeedError):
                await self._loaded.named(shadow.version)

    def close(self) -> None:
        self._executor.close()

    async def _compare(self, shadow: Shadow, request: FeatureRequest, served: Ranking) -> None:
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                self._count(await self._agreement(shadow, request, served))
        except Exception as error:
            if repr(error) != self._last_fault:
                log.warning("the version in shadow failed", version=shadow.version, cause=repr(error))
            self._last_fault = repr(error)
            self._count(Agreement(shadow.run, failed=1))
        finally:
            self._waiting -= 1

    async def _agreement(self, shadow: Shadow, request: FeatureRequest, served: Ranking) -> Agreement:
        scorer = await self._loaded.named(shadow.version)
        began = time.perf_counter()
        alike = scorer.feature_names == served.feature_names
        values = served.features if alike else await self._read(request, scorer.feature_names)
        reading = time.perf_counter() - began

        def compare() -> Agreement:
            began = time.perf_counter()
            scores = scorer.finite_scores(values).total
            return Agreement.of_session(shadow.run, served.scores, scores, reading + time.perf_counter() - began)

        return await self._executor.run(compare)

    def _count(self, more: Agreement) -> None:
        self._unsaved = self._unsaved.plus(more) if self._unsaved else more

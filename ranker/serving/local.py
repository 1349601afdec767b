"""The ranker that reads features and scores them in this process."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from time import monotonic

import numpy as np
from numpy.typing import NDArray

from feature_store.online import OnlineFeatures
from feature_store.request import FeatureRequest
from feed_storage.errors import FeedError, Invalid
from feed_storage.tasks import Tasks
from ranker.ranking import Explanation, RankerOverloaded, Ranking
from ranker.registry.readable import check_still_readable
from ranker.registry.versions import Registry
from ranker.scoring.explaining import explain
from ranker.scoring.scorer import Scorer
from ranker.serving.executor import BoundedExecutor
from ranker.serving.loaded import LoadedVersions
from ranker.serving.shadow import ShadowScoring
from ranker.version import Version

BACKLOG = 64

_POLL_SECONDS = 0.5
_FEEDS_POLL_SECONDS = 2
_MOST_EXPLAINING = 16


class LocalRanker:
    def __init__(self, registry: Registry, online: OnlineFeatures, tasks: Tasks) -> None:
        self._online = online
        self._tasks = tasks
        self._loaded = LoadedVersions(registry, self._prepare, tasks)
        self._shadow = ShadowScoring(self._loaded, self._values, registry.ledger.documents, tasks)
        # The event loop is the limit long before two threads are. The second keeps one slow call from stopping all.
        self._scoring = BoundedExecutor("scoring", threads=2, backlog=BACKLOG)
        self._explaining = BoundedExecutor("explaining", threads=1, backlog=_MOST_EXPLAINING)
        self._in_flight = 0

    async def start(self) -> None:
        """Returns once the live version, and those that feeds name, are compiled and warm."""
        await self._loaded.start()
        await self._loaded.load_for_feeds()
        self._tasks.repeat(self._loaded.load_for_feeds, _FEEDS_POLL_SECONDS)
        self._tasks.repeat(self._loaded.follow, _POLL_SECONDS)
        self._tasks.repeat(self._shadow.keep_up, _POLL_SECONDS)

    def close(self) -> None:
        self._scoring.close()
        self._explaining.close()
        self._shadow.close()

    def problems(self) -> Iterator[str]:
        live = self._loaded.state.live
        try:
            serving = self._loaded.live().version
            check_still_readable(serving, self._online)
        except FeedError as error:
            yield f"Version {live} is live but no version can rank, so feeds are newest first: {error}."
            return
        if fault := self._loaded.live_fault():
            yield f"Version {live} is live but can't be loaded, so {serving.name} ranks instead: {fault}."

    def first_stage(self, version: str | None = None) -> Mapping[str, float]:
        scorer = self._loaded.ready(version)
        return scorer.version.manifest.first_stage if scorer else {}

    async def rank(
        self,
        request: FeatureRequest,
        deadline: float,
        *,
        version: str | None = None,
        weights: Mapping[str, float] | None = None,
    ) -> Ranking:
        if self._in_flight >= BACKLOG:
            raise RankerOverloaded(f"{BACKLOG} requests are being ranked already")
        began, allowed = monotonic(), deadline - asyncio.get_running_loop().time()
        if allowed <= 0:
            raise TimeoutError
        self._in_flight += 1
        try:
            async with asyncio.timeout_at(deadline):
                scorer = await self._scorer(version)
                features = await self._online.read(request, scorer.feature_names)
                score = partial(scorer.finite_scores, features.values, weights)
                # Handing a quick model to a thread would cost as much as running it.
                scores = score() if scorer.is_quick(len(features.values)) else await self._scoring.run(score)
        finally:
            self._in_flight -= 1
        # The timeout can't interrupt code that never awaits, so check the deadline again.
        if monotonic() - began > allowed:
            raise TimeoutError
        ranking = Ranking(
            model_version=scorer.version.name,
            scores=scores.total,
            head_names=scorer.head_names,
            head_scores=scores.heads,
            feature_names=scorer.feature_names,
            features=features.values,
            features_missing=features.missing,
            first_stage=scorer.version.manifest.first_stage,
            first_stage_blend=scorer.version.manifest.first_stage_blend,
        )
        if not weights:
            self._shadow.offer(request, ranking)
        return ranking

    async def explain(
        self, request: FeatureRequest, *, version: str | None = None, weights: Mapping[str, float] | None = None
    ) -> Explanation:
        if len(request.rows) != 1:
            raise Invalid(f"posts: an explanation is of one post, not {len(request.rows)}")
        scorer = await self._scorer(version)
        features = await self._online.read(request, scorer.feature_names)
        return await self._explaining.run(lambda: explain(scorer, features.values, features.missing, weights))

    async def _scorer(self, version: str | None) -> Scorer:
        return await self._loaded.named(version) if version else self._loaded.live()

    async def _prepare(self, version: Version) -> Scorer:
        check_still_readable(version, self._online)
        await self._online.prepare(version.manifest.features)
        return await asyncio.to_thread(Scorer, version)

    async def _values(self, request: FeatureRequest, names: Sequence[str]) -> NDArray[np.float32]:
        return (await self._online.read(request, names)).values

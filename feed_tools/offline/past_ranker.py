"""Ranking at a past instant: the features that serve, over replayed rows, and any version's scorer."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import filterfalse

import numpy as np
from numpy.typing import NDArray

from candidates.sets import indexes_in
from feature_store.arithmetic import VIEWS
from feature_store.offline.replay import Replay
from feature_store.online import OnlineFeatures
from feature_store.online.cache import Opened
from feature_store.online.editions import Edition
from feature_store.online.rows import Numbers
from feature_store.request import FeatureRequest
from feed_storage.records.ids import NO_INTS, Ints
from ranker.ranking import Ranking
from ranker.scoring.scorer import Scorer
from ranker.training.cases import CASE_ROW, Cases
from ranker.training.examples import CHUNK_ROWS, is_users_own
from ranker.training.material import Material
from ranker.training.own_features import read_own_features

_VIEWS = {view.name: view for view in VIEWS}


class PastRows:
    """What `OnlineFeatures` asks of its `RowCache`."""

    def __init__(self, replay: Replay) -> None:
        self._replay = replay

    async def gather(self, ids: Mapping[str, Ints], numbers: Numbers) -> tuple[Edition, dict[str, bytes], Opened]:
        gathered = {name: self._replay.records(_VIEWS[name], each).tobytes() for name, each in ids.items()}
        rows = {name: self._replay.packed(_VIEWS[name], list(each)) if each else {} for name, each in numbers.items()}
        return Edition(), gathered, rows


class OwnFeatures:
    """A user's own features. Feast is too slow to ask for each page, so a rehearsal notes all that the pages need."""

    def __init__(self, scorers: Sequence[Scorer]) -> None:
        self.names = sorted({name for scorer in scorers for name in scorer.feature_names if is_users_own(name)})
        # By time and viewer: the posts, and after `join` a row of values for each.
        self._posts: dict[tuple[int, int], Ints] = {}
        self._values: dict[tuple[int, int], NDArray[np.float32]] = {}

    def read(self, request: FeatureRequest, names: Sequence[str]) -> NDArray[np.float32]:
        key, posts = (request.now, request.viewer), request.rows["id"]
        if key not in self._values:
            self._posts[key] = np.union1d(self._posts.get(key, NO_INTS), posts)
            return np.full((len(posts), len(names)), np.nan, np.float32)
        found = indexes_in(posts, self._posts[key])
        values = self._values[key][found][:, list(map(self.names.index, names))]
        return np.where(found[:, None] >= 0, values, np.float32(np.nan))

    def join(self, material: Material) -> None:
        sizes = list(map(len, self._posts.values()))
        if not sizes:
            return
        rows = np.zeros(sum(sizes), CASE_ROW)
        rows["time"], rows["viewer"] = np.repeat(list(self._posts), sizes, axis=0).T
        rows["post"] = np.concatenate(list(self._posts.values()))
        chunks = (Cases(rows[start : start + CHUNK_ROWS], {}) for start in range(0, len(rows), CHUNK_ROWS))
        values = np.concatenate([read_own_features(material, chunk, self.names) for chunk in chunks])
        self._values = dict(zip(self._posts, np.split(values, np.cumsum(sizes)[:-1]), strict=True))


class PastRanker:
    """It ranks without deadlines, and knows these versions by name."""

    def __init__(self, scorers: Sequence[Scorer], features: OnlineFeatures, own: OwnFeatures) -> None:
        self._scorers, self._features, self._own = {each.version.name: each for each in scorers}, features, own
        self._built_in = {
            name: list(filterfalse(is_users_own, scorer.feature_names)) for name, scorer in self._scorers.items()
        }

    def first_stage(self, version: str | None = None) -> Mapping[str, float]:
        return self._scorers[version or ""].version.manifest.first_stage

    async def rank(
        self,
        request: FeatureRequest,
        deadline: float,
        *,
        version: str | None = None,
        weights: Mapping[str, float] | None = None,
    ) -> Ranking:
        """A feed's weight for a head that this version lacks is left out."""
        scorer, built_in = self._scorers[version or ""], self._built_in[version or ""]
        names, values = scorer.feature_names, (await self._features.read(request, built_in)).values
        if len(built_in) < len(names):
            own = list(filter(is_users_own, names))
            values = np.hstack([values, self._own.read(request, own)])[:, list(map([*built_in, *own].index, names))]
        known = {head: weight for head, weight in (weights or {}).items() if head in scorer.head_names}
        scores = scorer.finite_scores(values, known)
        ranking = Ranking(scorer.version.name, scores.total, scorer.head_names, scores.heads, names, values, False)
        return replace(ranking, first_stage_blend=scorer.version.manifest.first_stage_blend)

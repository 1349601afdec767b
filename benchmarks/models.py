"""Six models on 30 of the built-in features, fitted to a network's own feature values and generated outcomes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import lightgbm
import numpy as np
from numpy.typing import NDArray

from feature_store.arithmetic import FEATURE_NAMES
from feature_store.request import FeatureRequest
from feed_server.app.core import Core
from feed_server.app.features import open_features
from feed_server.app.ranking import open_model_admin
from feed_storage.records.ids import MAX_ID
from ranker.version import DEFAULT_WEIGHTS, Version, new_version

NAME = "six-heads"
FEATURES = 30
RANKED = 100

Matrix = NDArray[np.float32]


@dataclass(frozen=True)
class Sample:
    """Some viewers' candidates at one instant, each with a matrix of every built-in feature."""

    requests: list[FeatureRequest]
    values: list[Matrix]


async def newest_followed(core: Core, viewer_id: str) -> list[int]:
    following = (await core.store.ties.graph(await core.caches.accounts.find(viewer_id))).following
    entries = await core.store.posts.timeline(following.tolist(), MAX_ID, 2 * RANKED)
    return list(dict.fromkeys(entries.post.tolist()))[:RANKED]


async def take_sample(core: Core, candidates: Mapping[str, Sequence[int]]) -> Sample:
    online, now, requests = (await open_features(core)).online, core.clock(), []
    for viewer_id, ids in candidates.items():
        viewer, posts = await core.caches.accounts.find(viewer_id), await core.store.posts.get(ids)
        following = (await core.store.ties.graph(viewer)).following
        requests.append(FeatureRequest.of(viewer, viewer_id, now, [posts[post] for post in ids], following, {}))
    return Sample(requests, [(await online.read(request, FEATURE_NAMES)).values for request in requests])


def columns_of(names: Sequence[str]) -> list[int]:
    return [FEATURE_NAMES.index(name) for name in names]


def fit(rows: Matrix, trees: int, leaves: int) -> Version:
    """On the features with the most distinct values, so that every tree grows all its leaves."""
    random = np.random.default_rng(1)
    variety = np.array([len(np.unique(column)) for column in rows.T])
    chosen = np.sort(np.argsort(-variety, kind="stable")[:FEATURES])
    names, values = [FEATURE_NAMES[column] for column in chosen], rows[:, chosen]
    ranks = np.nan_to_num(values).argsort(axis=0).argsort(axis=0) / len(values) - 0.5
    settings = {"objective": "binary", "num_leaves": leaves, "min_data_in_leaf": 3, "num_threads": 1, "verbose": -1}
    models = {}
    for head in DEFAULT_WEIGHTS:
        outcomes = random.logistic(size=len(values)) < ranks @ random.normal(0, 0.7, FEATURES) - 1
        cases = lightgbm.Dataset(values, outcomes.astype(float), feature_name=names)
        models[head] = lightgbm.train(settings, cases, trees).model_to_string()
    return new_version(NAME, models, dict.fromkeys(names, "Float32"))


async def make_live(core: Core, version: Version) -> None:
    model_admin = open_model_admin(core, (await open_features(core)).online)
    await model_admin.registry.publish(version, "benchmarks")
    await model_admin.promote(version.name, "benchmarks")

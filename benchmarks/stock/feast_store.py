"""Stock Feast on its own Redis store, holding the same feature values as ours.

Each feature is stored under the narrowest entity that decides its value, so that Feast reads at most four views and
few rows. It is given every value ready made, even those that homefeed works out during the request.
"""

import warnings
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from feast import Entity, FeatureStore, FeatureView, Field, FileSource, RepoConfig, ValueType
from feast.types import Float32, Int64

from benchmarks.models import Matrix, Sample, columns_of
from benchmarks.results import require
from feature_store.request import FeatureRequest

_VIEWS = {"viewer": ["viewer"], "author": ["author"], "post": ["post"], "pair": ["viewer", "post"]}


class StockFeatures:
    def __init__(self, folder: Path, redis_port: int, sample: Sample, names: Sequence[str]) -> None:
        self._names, self._entities = names, [_entities(request) for request in sample.requests]
        config = RepoConfig(
            project=f"stock_{len(names)}",
            provider="local",
            # The registry is cached for good.
            registry={"path": str(folder / "registry.db"), "cache_ttl_seconds": 0},
            online_store={"type": "redis", "connection_string": f"127.0.0.1:{redis_port}"},
            repo_path=folder,
        )
        self._store = FeatureStore(config=config)
        expected = [values[:, columns_of(names)] for values in sample.values]
        with warnings.catch_warnings(action="ignore"):
            self._references = self._fill(folder, np.concatenate(expected))
        for number, values in enumerate(expected):
            require(np.array_equal(self.read(number), values, equal_nan=True), "Feast gave other values than ours")

    def read(self, number: int) -> Matrix:
        """The features of one of the sample's requests."""
        entities = self._entities[number % len(self._entities)]
        found = self._store.get_online_features(self._references, dict(entities)).to_dict()
        return np.array([found[name] for name in self._names], np.float32).T

    def _fill(self, folder: Path, values: Matrix) -> list[str]:
        ids = {key: np.concatenate([each[key] for each in self._entities]) for key in self._entities[0]}
        groups = {
            view: np.unique(np.stack([ids[key] for key in keys], 1), axis=0, return_index=True, return_inverse=True)
            for view, keys in _VIEWS.items()
        }
        stored: dict[str, dict[str, Matrix]] = defaultdict(dict)
        for name, column in zip(self._names, values.T, strict=True):
            for view, (_, first, group) in groups.items():
                if np.array_equal(column[first][group], column, equal_nan=True):
                    stored[view][name] = column[first]
                    break
        entities = {key: Entity(name=key, value_type=ValueType.INT64) for key in ids}
        source = FileSource(path=str(folder / "unused.parquet"), timestamp_field="time")
        declared: list[Any] = [*entities.values()]
        for view, features in stored.items():
            schema = [Field(name=key, dtype=Int64) for key in _VIEWS[view]]
            schema += [Field(name=name, dtype=Float32) for name in features]
            own = [entities[key] for key in _VIEWS[view]]
            declared.append(FeatureView(name=f"by_{view}", entities=own, schema=schema, source=source))
        self._store.apply(declared)
        for view, features in stored.items():
            keys = {key: ids[key][groups[view][1]] for key in _VIEWS[view]}
            rows = pa.table(keys | features).to_pandas().assign(time=np.datetime64("now", "us"))
            self._store.write_to_online_store(f"by_{view}", rows)
        return [f"by_{view}:{name}" for view, features in stored.items() for name in features]


def _entities(request: FeatureRequest) -> dict[str, list[int]]:
    return {
        "viewer": [request.viewer] * len(request.posts),
        "author": [post.author for post in request.posts],
        "post": [post.id for post in request.posts],
    }

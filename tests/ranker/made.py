"""Small LightGBM models trained on generated rows, and requests for them to rank."""

import asyncio
from functools import cache

import lightgbm
import numpy as np

from feature_store.request import FeatureRequest
from feed_storage.records.ids import id_at
from feed_storage.records.posts import Post
from ranker.scoring.model_text import read_header
from ranker.version import new_version

AGE = "request__post_age_seconds"
LIKES = "post_stats__likes"
NOW = 1_700_000_000_000


def trained(rows, labels, names, trees=5, categorical=(), **parameters):
    data = lightgbm.Dataset(rows, labels, feature_name=list(names), categorical_feature=list(categorical) or "auto")
    if parameters.get("objective") == "lambdarank":
        data.set_group([20] * (len(rows) // 20))
    defaults = {"objective": "binary", "verbose": -1, "num_threads": 1, "min_data_in_leaf": 2, "seed": 1}
    return lightgbm.train(defaults | parameters, data, trees).model_to_string()


@cache
def preferring(direction, feature=AGE, objective="regression", **parameters):
    """A model whose prediction rises (1) or falls (-1) with each step of one feature from 0 to 120."""
    values = np.tile(np.arange(121.0), 4)
    rows = np.column_stack([np.zeros_like(values), values])
    parameters = {"trees": 2, "num_leaves": 121, "learning_rate": 1, "objective": objective} | parameters
    return trained(rows, 0.5 + direction * (values - 60) / 130, [LIKES, feature], **parameters)


def reading(*features):
    """A model that names just these features, whatever it makes of them."""
    rows = np.random.default_rng(0).random((40, len(features)))
    return trained(rows, rows[:, 0], features, trees=1, objective="regression")


def version_of(name, models=None, **options):
    models = models or {"like": preferring(1)}
    features = {feature: "Float32" for model in models.values() for feature in read_header(model).features}
    return new_version(name, models, features, **options)


def request_for(count, context=None):
    """Post number n is n characters long and n seconds old."""
    posts = [
        Post(id_at(NOW - n * 1000), 2 + n % 3, f"author-{n % 3}", text="é" * n, external_id=f"post-{n}")
        for n in range(count)
    ]
    return FeatureRequest.of(1, "viewer", NOW, posts, np.array([2, 3]), context or {})


def within(seconds):
    return asyncio.get_running_loop().time() + seconds

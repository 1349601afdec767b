"""The compiled scorer gives what LightGBM's own `predict` does."""

import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lightgbm import Booster

from feed_storage.errors import Invalid, NotAllowed
from ranker.scoring.explaining import explain
from ranker.scoring.scorer import Scorer
from ranker.version import Calibration
from tests.ranker.made import preferring, trained, version_of

NAMES = ["a", "b", "c", "d"]
TINY = float(np.float32(1e-35))
THRESHOLDS = [0.0, -0.0, TINY, -TINY, 1e-50, -1e-50, 0.1, -0.1, 0.5, 1, -2.5, 2**24 + 1, 1e300, -1e300, np.inf, -np.inf]
CATEGORIES = [-1, -0.5, 1, 2.7, 5, 31, 32, 33, 63, 64, 95, 96, 4000, 2**31, 3e9, 2**32 + 512]


def awkward_values():
    """Every threshold and the float32 on either side of it, with categories and NaN."""
    with np.errstate(over="ignore"):
        at = np.array(THRESHOLDS, np.float32)
    beside = [np.nextafter(at, np.float32(side)) for side in (-np.inf, np.inf)]
    return np.concatenate([at, *beside, np.array([*CATEGORIES, np.nan, -np.nan, np.nan], np.float32)])


def written_tree(random, leaves):
    """A tree of any shape, with kinds of split and thresholds that training would seldom make."""
    children, open_sides = np.zeros((2, leaves - 1), int), []
    for split in range(leaves - 1):
        if split:
            children[open_sides.pop(random.integers(len(open_sides)))] = split
        open_sides += [(0, split), (1, split)]
    for side, leaf in zip(open_sides, random.permutation(leaves), strict=False):
        children[side] = ~leaf
    kinds = random.choice([0, 2, 4, 6, 8, 10, 1, 9], leaves - 1)
    thresholds, sets = random.choice(THRESHOLDS, leaves - 1), int((kinds & 1).sum())
    thresholds[kinds & 1 == 1] = range(sets)
    bounds = np.cumsum([0, *random.integers(1, 4, sets)])
    words = random.integers(2**32, size=bounds[-1]) * random.integers(2, size=bounds[-1])
    fields = {
        "num_leaves": [leaves],
        "num_cat": [sets],
        "split_feature": random.integers(len(NAMES), size=leaves - 1),
        "threshold": thresholds,
        "decision_type": kinds,
        "left_child": children[0],
        "right_child": children[1],
        "leaf_value": random.normal(size=leaves),
    } | ({"cat_boundaries": bounds, "cat_threshold": words} if sets else {})
    return "".join(f"{key}={' '.join(map(str, values))}\n" for key, values in fields.items())


def written_model(random, leaf_counts):
    trees = "".join(f"Tree={n}\n{written_tree(random, leaves)}\n\n" for n, leaves in enumerate(leaf_counts))
    return (
        "tree\nversion=v4\nnum_class=1\nnum_tree_per_iteration=1\nlabel_index=0\nmax_feature_idx=3\n"
        f"objective=regression\nfeature_names={' '.join(random.permutation(NAMES))}\n"
        f"feature_infos=none none none none\n\n{trees}end of trees\n\npandas_categorical:null\n"
    )


def predicted(model, values, names=NAMES, **options):
    booster = Booster(model_str=model)
    columns = [names.index(name) for name in booster.feature_name()]
    return booster.predict(values[:, columns], num_threads=1, **options)


@pytest.fixture(scope="module")
def rows():
    random = np.random.default_rng(0)
    rows = random.normal(size=(1200, 4)).astype(np.float32)
    rows[:, 2] = random.integers(70, size=len(rows))
    rows[random.random(rows.shape) < 0.1] = 0
    rows[:, :3][random.random((len(rows), 3)) < 0.1] = np.nan
    return rows


def labels_of(rows):
    return 1.0 * (np.nan_to_num(rows[:, 0] + rows[:, 2] % 3, nan=2) + np.sin(50 * rows[:, 3]) > 1)


@settings(max_examples=120)
@given(
    seed=st.integers(0, 2**32),
    heads=st.lists(st.lists(st.sampled_from([1, 2, 3, 31, 32, 33, 64, 65, 130]), min_size=1, max_size=3), max_size=2),
    count=st.sampled_from([1, 100, 112, 113, 300]),
)
def test_any_trees_score_exactly_as_lightgbm_does(seed, heads, count):
    random = np.random.default_rng(seed)
    models = {f"head_{n}": written_model(random, leaves) for n, leaves in enumerate([[4, 9], *heads])}
    values = random.choice(awkward_values(), (count, len(NAMES)))
    scorer = Scorer(version_of("v", models, weights=dict.fromkeys(models, 1)), NAMES)
    assert not scorer.uncompiled
    assert scorer.score(values).heads.T.tolist() == [predicted(model, values).tolist() for model in models.values()]


@pytest.mark.parametrize(
    ("parameters", "compiled"),
    [
        ({}, True),
        ({"sigmoid": 0.7, "num_leaves": 63}, True),
        ({"zero_as_missing": True}, True),
        ({"use_missing": False}, True),
        ({"min_data_in_leaf": 5000}, True),
        ({"boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.5}, True),
        ({"boosting": "dart"}, True),
        ({"objective": "regression", "reg_sqrt": True}, True),
        *[({"objective": name}, True) for name in ["lambdarank", "huber", "quantile", "poisson", "tweedie"]],
        *[({"objective": name}, True) for name in ["cross_entropy", "cross_entropy_lambda"]],
        ({"linear_tree": True}, False),
        ({"objective": "regression", "num_leaves": 600, "min_data_in_leaf": 1, "min_data_in_bin": 1}, False),
    ],
    ids=str,
)
def test_trained_models_score_as_lightgbm_does(rows, parameters, compiled):
    labels = labels_of(rows) + (0 if compiled or "linear_tree" in parameters else np.arange(len(rows)) % 7)
    model = trained(rows, labels, NAMES, categorical=["c"], min_data_per_group=3, **parameters)
    values = np.concatenate([rows, np.random.default_rng(1).choice(awkward_values(), (300, 4))])
    scorer = Scorer(version_of("v", {"like": model}))
    assert bool(scorer.uncompiled) != compiled
    np.testing.assert_allclose(scorer.score(values).total, predicted(model, values), rtol=1e-12)


def test_heads_read_their_own_features_and_are_calibrated_and_weighted(rows):
    models = {
        "hide": trained(rows[:, [3, 0]], labels_of(rows), ["d", "a"]),
        "like": trained(rows[:, 1:3], labels_of(rows), ["b", "c"], linear_tree=True),
    }
    version = version_of("v", models, weights={"like": 2}, calibrations={"hide": Calibration(0.5, -1)})
    scorer = Scorer(version, NAMES)
    hide = 1 / (1 + np.exp(1 - 0.5 * predicted(models["hide"], rows, raw_score=True)))
    like = predicted(models["like"], rows)
    np.testing.assert_allclose(scorer.score(rows).total, 2 * like - 5 * hide)
    np.testing.assert_allclose(scorer.score(np.asfortranarray(rows), {"hide": 1}).total, 2 * like + hide)
    assert scorer.score(rows[:0]).heads.shape == (0, 2)
    with pytest.raises(Invalid, match="no head 'reply'"):
        scorer.score(rows, {"reply": 1})
    with pytest.raises(ValueError, match="expected 4 columns"):
        scorer.score(rows[:, :3])


def test_a_score_that_overflows_is_refused():
    scorer = Scorer(version_of("v", {"like": preferring(1, linear_tree=True, num_leaves=2, learning_rate=0.5)}))
    with pytest.raises(NotAllowed, match="not a finite number"):
        scorer.finite_scores(np.full((1, 2), np.inf, np.float32))


def test_an_explanation_names_the_features_that_moved_the_score_and_adds_up(rows):
    model = trained(rows, labels_of(rows), NAMES)
    scorer = Scorer(version_of("v", {"like": model}, weights={"like": -2}), ["unused", *NAMES])
    values = np.array([[7, np.nan, 0.5, 3, 0.2]], np.float32)
    explanation = explain(scorer, values, features_missing=False)

    *contributions, base = predicted(model, values[:, 1:], pred_contrib=True)[0]
    assert explanation.score == pytest.approx(-2 * predicted(model, values[:, 1:])[0])
    assert explanation.base_score == pytest.approx(-2 / (1 + np.exp(-base)))
    assert [feature.name for feature in explanation.features] == [NAMES[n] for n in np.argsort(-np.abs(contributions))]
    by_name = {feature.name: feature for feature in explanation.features}
    assert (by_name["a"].value, by_name["c"].value) == (None, 3)
    assert contributions[0] > 0 > by_name["a"].effect


def test_it_scores_without_lightgbm_and_with_nowhere_to_cache():
    program = (
        "import sys, numpy\n"
        "from ranker.version import new_version\n"
        "from ranker.scoring import kernel, model_text, scorer\n"
        "model = sys.stdin.read()\n"
        "version = new_version('v', {'like': model}, dict.fromkeys(model_text.read_header(model).features, ''))\n"
        "score = scorer.Scorer(version).score(numpy.array([[0, 60]])).total[0]\n"
        "print(round(score, 3), kernel.score.stats.cache_path, 'lightgbm' in sys.modules)\n"
    )
    # The only place that numba may then use is one that can't be created, even by root.
    nowhere = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator", "NUMBA_CACHE_DIR": f"{os.devnull}/cache"}
    environment = os.environ | nowhere | {"NUMBA_OPT": "0"}
    command = [sys.executable, "-c", program]
    done = subprocess.run(command, input=preferring(1), env=environment, text=True, capture_output=True)
    assert done.stdout == "0.5 None False\n", done.stderr

"""Reads LightGBM's text format without LightGBM, which is slow to import and aborts on a damaged file."""

import io
import re
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from feed_storage.errors import Invalid
from feed_storage.records.ids import Ints

Floats = NDArray[np.float64]

_END_OF_TREES = "\nend of trees"


class Link(IntEnum):
    """What turns the sum of a model's trees into its prediction."""

    IDENTITY = 0
    SIGMOID = 1
    EXP = 2
    SOFTPLUS = 3
    SIGNED_SQUARE = 4


_REGRESSIONS = ("regression", "regression_l1", "huber", "fair", "quantile", "mape")
_LINKS = {
    **dict.fromkeys((*_REGRESSIONS, "lambdarank", "rank_xendcg", "custom"), Link.IDENTITY),
    **dict.fromkeys(("binary", "cross_entropy"), Link.SIGMOID),
    **dict.fromkeys(("poisson", "gamma", "tweedie"), Link.EXP),
    "cross_entropy_lambda": Link.SOFTPLUS,
}


@dataclass(frozen=True)
class Header:
    features: list[str]
    link: Link
    # What the sum of the trees is multiplied by before the link.
    scale: float
    linear: bool


@dataclass(frozen=True)
class Trees:
    """All of a model's trees as columns. The splits are numbered first, across trees, and the leaves after them."""

    leaf_counts: Ints
    leaf_value: Floats
    feature: Ints
    threshold: Floats
    decision_type: Ints
    left: Ints
    right: Ints
    # For a categorical split, the part of `category_words` whose bits are the categories that go left.
    first_word: Ints
    word_count: Ints
    category_words: NDArray[np.uint32]

    @property
    def roots(self) -> Ints:
        splits = self.leaf_counts - 1
        return np.where(splits > 0, starts(splits), len(self.feature) + starts(self.leaf_counts))


def starts(counts: Ints) -> Ints:
    """Where each run begins, when runs of these lengths are laid end to end."""
    return np.cumsum(counts) - counts


def to_text(content: bytes) -> str:
    """Undoes what Windows and editors do to a file, which LightGBM would abort on."""
    return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig", errors="replace").read()


def read_header(text: str) -> Header:
    if not text.startswith("tree\n"):
        raise Invalid("it is not a LightGBM model in the text format that `Booster.save_model` writes")
    if _END_OF_TREES not in text or ("\nparameters:" in text and "\nend of parameters" not in text):
        raise Invalid("the file is damaged: it is cut short")
    lines = text[: text.find("\nTree=")].splitlines()
    fields = {key: value for key, _, value in (line.partition("=") for line in lines)}
    if fields.get("num_class", "1") != "1":
        raise Invalid("it is a multiclass model, and a head predicts one number; train one model for each action")
    objective, *options = fields.get("objective", "custom").split(" ")
    if objective not in _LINKS:
        raise Invalid(f"its objective {objective[:64]!r} is not one of {', '.join(_LINKS)}")
    if not (trees := text.count("\nTree=")):
        raise Invalid("it has no trees")
    features = fields.get("feature_names", "").split(" ")
    try:
        if len(features) != int(fields["max_feature_idx"]) + 1:
            raise Invalid("the file is damaged: its feature names don't match their count")
        steepness = next((float(option[8:]) for option in options if option.startswith("sigmoid:")), 1.0)
        _check_pandas_categories(text)
    except (KeyError, TypeError, ValueError) as error:
        raise Invalid("the file is damaged: its header or last line can't be read") from error
    link = Link.SIGNED_SQUARE if "sqrt" in options else _LINKS[objective]
    return Header(features, link, steepness / (trees if "average_output" in fields else 1), "\nis_linear=1" in text)


def _check_pandas_categories(text: str) -> None:
    _, found, categories = text.rpartition("\npandas_categorical:")
    if found and any(column != list(range(len(column))) for column in msgspec.json.decode(categories) or ()):
        raise Invalid(
            "it was trained on pandas `category` columns, whose codes a server doesn't have; "
            "keep the columns numeric and name them in `categorical_feature`"
        )


def read_trees(text: str, features: int) -> Trees:
    """Checks every index, since the compiled scorer checks none."""
    try:
        return _read_trees(text[: text.index(_END_OF_TREES)], features)
    except (ValueError, IndexError, OverflowError) as error:
        raise Invalid(f"the file is damaged: {str(error)[:100]}") from error


def _read_trees(text: str, features: int) -> Trees:
    def lines(key: str) -> list[str]:
        return re.findall(f"\n{key}=(.*)", text)

    def numbers(key: str, counts: Ints, kind: type[np.generic] = np.int64) -> NDArray[Any]:
        rows = [line.split() for line in lines(key)]
        _require([len(row) for row in rows] == counts.tolist(), f"a tree has too few or too many values in {key}")
        return np.concatenate([np.array(row, kind) for row in rows or [[]]])

    each = np.ones(text.count("\nTree="), np.int64)
    leaves, category_sets = numbers("num_leaves", each), numbers("num_cat", each)
    splits = leaves - 1
    leaf_value, threshold = numbers("leaf_value", leaves, np.float64), numbers("threshold", splits, np.float64)
    feature, decision_type = numbers("split_feature", splits), numbers("decision_type", splits)
    _require(np.isfinite(leaf_value).all() and not np.isnan(threshold).any(), "a value is not a number")
    _require(((feature >= 0) & (feature < features)).all(), "a split reads a feature that the model doesn't name")
    _require(((decision_type >= 0) & (decision_type < 12)).all(), "a split is of no known kind")
    tree = np.repeat(np.arange(len(leaves)), splits)

    def children(key: str) -> Ints:
        child = numbers(key, splits)
        _require(((child < splits[tree]) & (~child < leaves[tree])).all(), "a split leads out of its tree")
        node: Ints = np.where(child >= 0, starts(splits)[tree] + child, len(tree) + starts(leaves)[tree] + ~child)
        _require((node > np.arange(len(tree))).all(), "a split leads back up its tree")
        return node

    left, right = children("left_child"), children("right_child")
    _require((np.bincount(np.concatenate([left, right])) <= 1).all(), "two splits lead to one node")

    bound_counts = np.where(category_sets > 0, category_sets + 1, 0)
    bounds = numbers("cat_boundaries", bound_counts[bound_counts > 0])
    word_counts = np.zeros_like(leaves)
    word_counts[bound_counts > 0] = bounds[np.cumsum(bound_counts[bound_counts > 0]) - 1]
    words = numbers("cat_threshold", word_counts[bound_counts > 0], np.uint32)
    categorical = decision_type & 1 == 1
    owner, which = tree[categorical], threshold[categorical]
    _require(((which >= 0) & (which < category_sets[owner])).all(), "a split names categories that aren't there")
    at = starts(bound_counts)[owner] + which.astype(np.int64)
    begin, end = bounds[at], bounds[at + 1]
    _require(((begin >= 0) & (begin < end) & (end <= word_counts[owner])).all(), "cat_boundaries are out of order")
    first_word, word_count = np.zeros_like(tree), np.zeros_like(tree)
    first_word[categorical], word_count[categorical] = starts(word_counts)[owner] + begin, end - begin
    return Trees(leaves, leaf_value, feature, threshold, decision_type, left, right, first_word, word_count, words)


def _require(holds: bool | np.bool_, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)

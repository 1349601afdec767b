"""Lays trees out for the kernel, in the manner of QuickScorer (Lucchese et al., SIGIR 2015).

A tree's leaves, from left to right, are cut into slices of 32, so that a slice's leaves are the bits of one word.
Every split above a slice clears the bits of the side that a row does not take. One bit of the whole tree survives
and names the row's leaf; a slice with no bit left adds nothing. No step depends on the one before it, so there is
no branch to mispredict and many rows go through each instruction.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from feed_storage.records.ids import Ints
from ranker.scoring.kernel import LEAVES, READINGS, Layout, Reading
from ranker.scoring.model_text import Floats, Trees, starts

_CATEGORICAL, _DEFAULT_LEFT = 1, 2
_MISSING_ZERO = 1


@dataclass(frozen=True)
class CompiledHead:
    head: int
    trees: Trees
    # For each of the model's features, its column in the matrix that will be scored.
    columns: Ints


def lay_out(heads: Sequence[CompiledHead]) -> Layout:
    parts, words = [_NO_SLICES], [np.empty(0, np.uint32)]
    for head in heads:
        parts.append(_slices(head, sum(map(len, words))))
        words.append(head.trees.category_words)
    slice_head, split_counts, leaf_value, splits = (np.concatenate(column) for column in zip(*parts, strict=True))
    inputs, splits[:, 0] = np.unique(splits[:, 0], return_inverse=True)
    return Layout(
        input_column=inputs // READINGS,
        input_reading=inputs % READINGS,
        slice_head=slice_head,
        slice_end=np.cumsum(split_counts),
        leaf_value=leaf_value,
        splits=splits.astype(np.int32),
        category_words=np.concatenate(words),
    )


_NO_SLICES = np.empty(0, np.int64), np.empty(0, np.int64), np.empty((0, LEAVES + 1)), np.empty((0, 5), np.int64)


def _slices(head: CompiledHead, words_before: int) -> tuple[Ints, Ints, Floats, Ints]:
    trees, splits = head.trees, len(head.trees.feature)
    slice_counts = -(-trees.leaf_counts // LEAVES)
    slices = int(slice_counts.sum())
    first, size = _leaf_ranges(trees, starts(slice_counts) * LEAVES)
    leaf_value = np.zeros((slices, LEAVES + 1))
    leaf_value[np.divmod(first[splits:], LEAVES)] = trees.leaf_value

    # A split is listed once for each slice that has leaves beneath it.
    lowest = first[:splits] // LEAVES
    reach = (first[:splits] + size[:splits] - 1) // LEAVES - lowest + 1
    split = np.repeat(np.arange(splits), reach)
    in_slice = lowest[split] + np.arange(len(split)) - starts(reach)[split]
    order = np.argsort(in_slice, kind="stable")
    split, in_slice = split[order], in_slice[order]

    def all_but(node: Ints) -> Ints:
        begin = first[node] - in_slice * LEAVES
        bits: Ints = (1 << np.clip(begin + size[node], 0, LEAVES)) - (1 << np.clip(begin, 0, LEAVES))
        return ~bits

    # A slice's unused bits need no clearing: their value is zero, and they lie above any leaf that survives.
    rows = [
        (head.columns[trees.feature] * READINGS + _readings(trees))[split],
        np.where(trees.word_count > 0, trees.first_word + words_before, _threshold_keys(trees.threshold))[split],
        all_but(trees.right[split]),
        all_but(trees.left[split]),
        trees.word_count[split],
    ]
    return np.full(slices, head.head), np.bincount(in_slice, minlength=slices), leaf_value, np.stack(rows, axis=1)


def _leaf_ranges(trees: Trees, first_of_tree: Ints) -> tuple[Ints, Ints]:
    """For each split and leaf, the index of the leftmost leaf beneath it, and the number of leaves beneath it."""
    splits = len(trees.feature)
    levels, nodes = [], trees.roots
    while len(nodes := nodes[nodes < splits]):
        levels.append(nodes)
        nodes = np.concatenate([trees.left[nodes], trees.right[nodes]])
    size = np.ones(splits + len(trees.leaf_value), np.int64)
    for level in reversed(levels):
        size[level] = size[trees.left[level]] + size[trees.right[level]]
    first = np.zeros_like(size)
    first[trees.roots] = first_of_tree
    for level in levels:
        first[trees.left[level]] = first[level]
        first[trees.right[level]] = first[level] + size[trees.left[level]]
    return first, size


def _readings(trees: Trees) -> Ints:
    kind, missing = trees.decision_type, trees.decision_type >> 2
    # A split that knows no missing values takes NaN for zero.
    missing_goes_left = np.where(missing == 0, trees.threshold >= 0, kind & _DEFAULT_LEFT > 0)
    numeric = np.where(
        missing == _MISSING_ZERO,
        np.where(missing_goes_left, Reading.ZERO_LOW, Reading.ZERO_HIGH),
        np.where(missing_goes_left, Reading.NAN_LOW, Reading.NAN_HIGH),
    )
    return np.where(kind & _CATEGORICAL, Reading.CATEGORY, numeric)


def _threshold_keys(thresholds: Floats) -> NDArray[np.int32]:
    """The key of the largest float32 at or below each threshold, which parts float32 values just as it does."""
    with np.errstate(over="ignore"):
        nearest = thresholds.astype(np.float32)
    bits = nearest.view(np.int32)
    keys: NDArray[np.int32] = np.where(bits < 0, -(bits & 0x7FFFFFFF), bits) - (nearest > thresholds)
    return keys

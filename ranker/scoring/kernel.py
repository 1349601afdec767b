"""The compiled loop that scores every head in one call, without holding the GIL. `slices` explains the method."""

import math
from enum import IntEnum
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from feed_storage.compiled import compiled, inner
from feed_storage.records.ids import Ints
from ranker.scoring.model_text import Floats, Link

Keys = NDArray[np.int32]

LEAVES = 32
# Rows are scored in blocks of a fixed size, so that the loops over them become straight runs of vector instructions.
# This one holds a feed's 100 candidates, and is a whole number of vectors on every processor.
BLOCK = 112
_LOWEST, _HIGHEST = -(2**31), 2**31 - 1
# LightGBM takes anything this small for zero.
_ZERO = np.float32(1e-35)
# It gives 32 if no bit is set.
_lowest_bit: Any = trailing_zeros


class Reading(IntEnum):
    """How a feature becomes an integer key, such that each kind of numeric split is just `key > threshold`."""

    NAN_LOW = 0
    NAN_HIGH = 1
    # For splits that count zero as missing, like NaN.
    ZERO_LOW = 2
    ZERO_HIGH = 3
    CATEGORY = 4


READINGS = len(Reading)


class Layout(NamedTuple):
    input_column: Ints
    input_reading: Ints
    slice_head: Ints
    # Where each slice's rows of `splits` end.
    slice_end: Ints
    # A row for each slice, with a zero at its end for when no bit survives.
    leaf_value: Floats
    # Columns: input, threshold or first category word, bits kept going left, going right, count of category words.
    splits: NDArray[np.int32]
    category_words: NDArray[np.uint32]


@inner
def _read_keys(values: NDArray[np.float32], bits: Keys, column: int, reading: int, keys: Keys) -> None:
    missing = _HIGHEST if reading in (Reading.NAN_HIGH.value, Reading.ZERO_HIGH.value) else _LOWEST
    zero = missing if reading in (Reading.ZERO_LOW.value, Reading.ZERO_HIGH.value) else 0
    if reading == Reading.CATEGORY.value:
        for row in range(len(values)):
            keys[row] = int(values[row, column]) if -1 < values[row, column] < _HIGHEST else _HIGHEST
        return
    for row in range(len(values)):
        value, key = values[row, column], bits[row, column]
        key = -(key & _HIGHEST) if key < 0 else key
        key = zero if abs(value) <= _ZERO else key
        keys[row] = missing if math.isnan(value) else key


@inner
def _find_listed(categories: Keys, words: NDArray[np.uint32], listed: Keys) -> None:
    """Goes word by word, because looking up each row's own word would not vectorize."""
    for row in range(BLOCK):
        listed[row] = 0
    for index, word in enumerate(words):
        if word:
            for row in range(BLOCK):
                bit = np.uint32(categories[row] - index * 32)
                listed[row] |= (bit < 32) & (np.uint32(word & np.uint32(1 << (bit & 31))) != 0)


@inner
def _add_trees(values: NDArray[np.float32], layout: Layout, sums: Floats) -> None:
    splits, words, leaf_value = layout.splits, layout.category_words, layout.leaf_value
    keys = np.zeros((len(layout.input_column), BLOCK), np.int32)
    alive, listed = np.empty(BLOCK, np.int32), np.empty(BLOCK, np.int32)
    for start in range(0, len(values), BLOCK):
        block = values[start : start + BLOCK]
        for at in range(len(keys)):
            _read_keys(block, block.view(np.int32), layout.input_column[at], layout.input_reading[at], keys[at])
        begin = 0
        for piece, end in enumerate(layout.slice_end):
            for row in range(BLOCK):
                alive[row] = -1
            # Unsigned indexes spare numba its check for negative ones, which would keep the loops from vectorizing.
            for split in range(np.uint64(begin), np.uint64(end)):
                source, threshold = np.uint32(splits[split, 0]), splits[split, 1]
                left, right, word_count = splits[split, 2], splits[split, 3], splits[split, 4]
                if word_count == 0:
                    for row in range(BLOCK):
                        alive[row] &= right if keys[source, row] > threshold else left
                else:
                    _find_listed(keys[source], words[threshold : threshold + word_count], listed)
                    for row in range(BLOCK):
                        alive[row] &= left if listed[row] else right
            total = sums[layout.slice_head[piece], start:]
            for row in range(len(block)):
                total[row] += leaf_value[piece, np.uint32(_lowest_bit(alive[row]))]
            begin = end


@compiled
def linked(raw: float, link: int) -> float:
    if link == Link.SIGMOID.value:
        return 1 / (1 + math.exp(-raw))
    if link == Link.EXP.value:
        return math.exp(raw)
    if link == Link.SOFTPLUS.value:
        return math.log1p(math.exp(raw))
    return raw * abs(raw) if link == Link.SIGNED_SQUARE.value else raw


@partial(compiled, nogil=True)
def score(
    values: NDArray[np.float32],
    layout: Layout,
    sums: Floats,
    slopes: Floats,
    intercepts: Floats,
    links: Ints,
    weights: Floats,
) -> Floats:
    """Adds the trees to `sums`, a row for each head, turns those into predictions, and returns their weighted sum."""
    _add_trees(values, layout, sums)
    scores = np.zeros(len(values))
    for head in range(len(sums)):
        for row in range(len(values)):
            sums[head, row] = linked(slopes[head] * sums[head, row] + intercepts[head], links[head])
            scores[row] += weights[head] * sums[head, row]
    return scores

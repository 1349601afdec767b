"""The loops over entries that every page runs. Importing this compiles them."""

import numpy as np

from feed_storage.compiled import INT, INTS, TABLE, compiled_for
from feed_storage.records.entries import ACCOUNT, AUTHOR, FLAGS, ID, POST
from feed_storage.records.ids import Ints


@compiled_for(INTS, INT)
def unpack(words: Ints, original_flag: int) -> Ints:
    count = 0
    for tag in words[1::2]:
        count += not tag & original_flag
    columns, at = np.empty((5, count), np.int64), -1
    for word in range(0, len(words) - 1, 2):
        number, tag = words[word], words[word + 1]
        if not tag & original_flag:
            at += 1
            columns[ID, at], columns[ACCOUNT, at], columns[FLAGS, at] = number, tag >> 8, tag & 0xFF
        if at >= 0:
            columns[POST, at], columns[AUTHOR, at] = number, tag >> 8
    return columns


@compiled_for(TABLE, INTS, INT)
def distinct(columns: Ints, order: Ints, without: int) -> Ints:
    """The columns in this order, less each that has the ID of the one before, or a flag of `without`."""
    kept, count = np.empty(columns.shape, np.int64), 0
    for index in order:
        if not columns[FLAGS, index] & without and (not count or columns[ID, index] != kept[ID, count - 1]):
            for row in range(len(columns)):
                kept[row, count] = columns[row, index]
            count += 1
    return kept[:, :count]

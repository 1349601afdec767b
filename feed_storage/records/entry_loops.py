"""The loops over entries that every page runs. Importing this compiles them."""

import numpy as np

from feed_storage.compiled import INT, INTS, TABLE, compiled_for
from feed_storage.records.entries import ACCOUNT, AUTHOR, FLAGS, ID, MOST_SOURCES, POST, SOURCE_SHIFT, TWO_RECORDS
from feed_storage.records.ids import Ints

# That leaves 49 bits for an account's number, and those are given out in turn.
_FLAG_BITS = SOURCE_SHIFT + (MOST_SOURCES - 1).bit_length()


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


@compiled_for(TABLE)
def pack_candidates(columns: Ints) -> Ints:
    """Like the records of a stored feed, but with room in each for the index of the candidate's source."""
    words, count = np.empty(4 * columns.shape[1], np.int64), 0
    for at in range(columns.shape[1]):
        words[count], words[count + 1] = columns[ID, at], columns[ACCOUNT, at] << _FLAG_BITS | columns[FLAGS, at]
        count += 2
        if columns[FLAGS, at] & TWO_RECORDS:
            words[count], words[count + 1] = columns[POST, at], columns[AUTHOR, at]
            count += 2
    return words[:count]


@compiled_for(INTS, INT)
def unpack_candidates(words: Ints, count: int) -> Ints:
    columns, word = np.empty((5, count), np.int64), 0
    for at in range(count):
        entry, account, flags = words[word], words[word + 1] >> _FLAG_BITS, words[word + 1] & (1 << _FLAG_BITS) - 1
        columns[ID, at], columns[ACCOUNT, at], columns[FLAGS, at] = entry, account, flags
        if flags & TWO_RECORDS:
            word += 2
            entry, account = words[word], words[word + 1]
        columns[POST, at], columns[AUTHOR, at], word = entry, account, word + 2
    return columns

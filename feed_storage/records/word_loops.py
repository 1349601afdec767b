"""The compiled loops of muted_words.py. Each returns None if it meets a character that is not described yet."""

import numba
import numpy as np
from numpy.typing import NDArray

from feed_storage.compiled import INT, INTS, compiled_for, find, inner
from feed_storage.records.ids import Ints

Codes = NDArray[np.int32]
_CODES = numba.types.Array(numba.int32, 1, "C", readonly=True)

# A character's role. Letters join to make a token, and so do the two halves of a flag. A # counts only straight after
# a letter, as in C#. Each symbol, and each character of a script without spaces, is a token by itself.
UNKNOWN, IGNORED, SEPARATOR, LETTER, FLAG_HALF, SHARP, SYMBOL, UNSPACED = range(8)
ROLE_BITS = 3
# Each token is hashed in two ways. These are the rows that hold them, and the seeds of the runs that are made of them.
_AS_WRITTEN, _UNACCENTED = 0, 1


@inner
def _mix(hashed: int, value: int) -> int:
    hashed = (hashed + value + 1) * 0x2545F4914F6CDD1D
    return hashed ^ (hashed >> 29)


@inner
def _tokens(codes: Codes, characters: Codes) -> tuple[Ints, int, bool]:
    """Their hashes, how many there are or -1 for an unknown character, and whether any has an accent."""
    tokens, count, has_accents = np.zeros((2, len(codes)), np.int64), 0, False
    previous = last_in_a_token = SEPARATOR
    for code in codes:
        role, unaccented = characters[code] & ((1 << ROLE_BITS) - 1), characters[code] >> ROLE_BITS
        if role == UNKNOWN:
            return tokens, -1, False
        if role == SEPARATOR or (role == SHARP and previous != LETTER):
            previous = SEPARATOR
        elif role != IGNORED:
            joins = role == previous and role in (LETTER, FLAG_HALF)
            if not joins:
                # In a script without spaces, a separator leaves an empty token, so that no word matches across it.
                count += 2 if role == last_in_a_token == UNSPACED and previous == SEPARATOR else 1
            tokens[_AS_WRITTEN, count - 1] = _mix(tokens[_AS_WRITTEN, count - 1], code)
            tokens[_UNACCENTED, count - 1] = _mix(tokens[_UNACCENTED, count - 1], unaccented)
            has_accents |= code != unaccented
            previous, last_in_a_token = SYMBOL if joins and role == FLAG_HALF else role, role
    return tokens, count, has_accents


@compiled_for(_CODES, _CODES)
def runs_of(codes: Codes, characters: Codes) -> Ints | None:
    """Two rows, each with the hashes of a muted word's first token, its first two, and so on.

    A word without accents mutes that word with any accents. One with accents mutes itself and its plain spelling, but
    no word with other accents, which in Vietnamese is another word altogether.
    """
    tokens, count, has_accents = _tokens(codes, characters)
    if count < 0:
        return None
    runs = np.empty((2, count), np.int64)
    for row in (_AS_WRITTEN, _UNACCENTED):
        run = _AS_WRITTEN if has_accents else row
        for at in range(count):
            run = runs[row, at] = _mix(run, tokens[row, at])
    return runs


@compiled_for(_CODES, _CODES, INTS, INT)
def has_run(codes: Codes, characters: Codes, index: Ints, now: int) -> bool | None:
    """The index has the sorted hashes of runs, and then the time until which each is muted."""
    tokens, count, has_accents = _tokens(codes, characters)
    if count < 0:
        return None
    runs, ends = index[: len(index) // 2], index[len(index) // 2 :]
    for row in range(2 if has_accents else 1):
        for start in range(count):
            run = row
            for at in range(start, count):
                run = _mix(run, tokens[row, at])
                found = find(runs, run)
                if found < 0:
                    break
                if ends[found] > now:
                    return True
    return False

"""The compiled loops of muted_words.py. Each returns None if it meets a character that is not described yet."""

import numba
import numpy as np
from numpy.typing import NDArray

from feed_storage.compiled import INT, INTS, compiled_for, inner
from feed_storage.records.ids import Ints

Codes = NDArray[np.int32]
_CODES, _CHARACTERS = (numba.types.Array(numba.int32, dimensions, "C", readonly=True) for dimensions in (1, 2))

# A character's role. Letters join to make a token, and so do the two halves of a flag. An accent or a suffix joins the
# token before it. A # counts only straight after a letter, as in C#. Any other symbol, and each character of a script
# without spaces, is a token by itself.
IGNORED, SEPARATOR, LETTER, FLAG_HALF, ACCENT, SUFFIX, SHARP, SYMBOL, UNSPACED = range(1, 10)
ROLE_BITS = 4
# The columns of a token: its hash as it is written, without its accents, and standing for itself with any accents.
_AS_WRITTEN, _PLAIN, _ANY_ACCENTS = range(3)
# The low bits of a slot of the index say where the end of its mute is, and the others hold the hash of its run.
_END_BITS = 0xFFF
_BREVE, _CYRILLIC = 0x306, 0x400


@inner
def _mix(hashed: int, value: int) -> int:
    hashed = (hashed + value + 1) * 0x2545F4914F6CDD1D
    return hashed ^ ((hashed >> 32) & 0xFFFFFFFF)


@inner
def _tokens(codes: Codes, characters: Codes) -> tuple[Ints, int, bool]:
    """Their hashes, how many there are or -1 for an unknown character, and whether any has an accent."""
    tokens, count, has_accents = np.empty((len(codes) * characters.shape[1], 3), np.int64), 0, False
    # Of the last token. `previous` is its role too, until a separator or the second half of a flag closes it.
    plain, accents, base, last_role, previous = 0, 0, 0, SEPARATOR, SEPARATOR
    for written in codes:
        if not characters[written, 0]:
            return tokens, -1, False
        for part in range(characters.shape[1]):
            code, role = characters[written, part] >> ROLE_BITS, characters[written, part] & ((1 << ROLE_BITS) - 1)
            if not role:
                break
            if role == SEPARATOR or (role == SHARP and previous != LETTER):
                previous = SEPARATOR
                continue
            if role == IGNORED or (previous == SEPARATOR and role in (ACCENT, SUFFIX)):
                continue
            # In Cyrillic a breve is no accent: й is a letter of its own.
            if role == ACCENT and not (code == _BREVE and base >= _CYRILLIC):
                # A sum, so that their order on one letter doesn't matter.
                accents, has_accents = accents + _mix(plain, code), True
            elif role in (ACCENT, SUFFIX) or (role == previous and role in (LETTER, FLAG_HALF)):
                plain, base, previous = _mix(plain, code), code, SYMBOL if role == FLAG_HALF else previous
            else:
                if role == last_role == UNSPACED and previous == SEPARATOR:
                    # An empty token, so that no word matches across the separator.
                    tokens[count] = 0
                    count += 1
                plain, accents, base, last_role, previous = _mix(0, code), 0, code, role, role
                count += 1
            tokens[count - 1, _AS_WRITTEN], tokens[count - 1, _PLAIN] = plain + accents, plain
            tokens[count - 1, _ANY_ACCENTS] = plain + (last_role == LETTER)
    return tokens, count, has_accents


@inner
def _slot_of(index: Ints, run: int) -> int:
    """Where the run is in the index, or else the empty slot where it would be."""
    slots = index[0]
    at = ((run >> 32) & 0xFFFFFFFF) * slots >> 32
    while index[1 + at] and (index[1 + at] ^ run) & ~_END_BITS:
        at = at + 1 if at + 1 < slots else 0
    return int(1 + at)


@compiled_for(_CODES, _CHARACTERS)
def runs_of(codes: Codes, characters: Codes) -> Ints | None:
    """Two rows, each with the hashes of a muted word's first token, its first two, and so on.

    A word without accents mutes that word with any accents. One with accents mutes itself and its plain spelling, but
    no word with other accents, which in Vietnamese is another word altogether.
    """
    tokens, count, has_accents = _tokens(codes, characters)
    if count < 0:
        return None
    runs = np.empty((2, count), np.int64)
    for row, form in enumerate((_AS_WRITTEN, _PLAIN if has_accents else _ANY_ACCENTS)):
        run = 0
        for at in range(count):
            run = runs[row, at] = _mix(run, tokens[at, form])
    return runs


@compiled_for(INTS, INTS, INTS)
def index_of(runs: Ints, end_of_run: Ints, ends: Ints) -> Ints:
    """A hash table: its number of slots, the slots, and up to 4,096 ends. `end_of_run` has indexes into `ends`."""
    slots = len(runs) * 2
    index = np.zeros(1 + slots + len(ends), np.int64)
    index[0] = slots
    for at in range(len(ends)):
        index[1 + slots + at] = ends[at]
    for at in range(len(runs)):
        index[_slot_of(index, runs[at])] = runs[at] & ~_END_BITS | end_of_run[at]
    return index


@compiled_for(_CODES, _CHARACTERS, INTS, INT)
def has_run(codes: Codes, characters: Codes, index: Ints, now: int) -> bool | None:
    tokens, count, has_accents = _tokens(codes, characters)
    if count < 0:
        return None
    for form in (_AS_WRITTEN, _ANY_ACCENTS):
        for start in range(count if has_accents or form == _AS_WRITTEN else 0):
            run = 0
            for at in range(start, count):
                run = _mix(run, tokens[at, form])
                slot = index[_slot_of(index, run)]
                if not slot:
                    break
                if index[1 + index[0] + (slot & _END_BITS)] > now:
                    return True
    return False

"""Spreads authors and recommendations through an order, moving posts no further than it must."""

import numpy as np

from feed_storage.compiled import FLOAT, INT, INTS, MASK, compiled_for, inner
from feed_storage.records.ids import Ints, Mask

_NOBODY = -1


@inner
def _first_not_by(line: Ints, authors: Ints, author: int) -> int:
    for at in range(len(line)):
        if authors[line[at]] != author:
            return at
    return -1


@compiled_for(INTS, MASK, INT, FLOAT)
def mix(authors: Ints, is_recommended: Mask, run: int, share: float) -> Ints:
    """Reorders `range(len(authors))`.

    While followed posts are left, recommendations take at most `share` of the slots. Within that, no author has
    more than `run` in a row while another has a post left.
    """
    order = np.empty(len(authors), np.int64)
    # Two lines of places, the followed and the recommended, one after the other. Each shrinks from its front.
    places, count = np.empty_like(order), 0
    for kind in (False, True):
        split = count
        for place in range(len(authors)):
            if is_recommended[place] == kind:
                places[count], count = place, count + 1
    followed, recommended = places[:split], places[split:]
    last_author, in_a_row, since_recommended = _NOBODY, 0, 0
    for slot in range(len(order)):
        is_turn = (since_recommended + 1) * share > 0.999999 or not len(followed)
        for but in (last_author if in_a_row >= run else _NOBODY, _NOBODY):
            ours = _first_not_by(followed, authors, but)
            theirs = _first_not_by(recommended, authors, but) if is_turn else -1
            if ours >= 0 or theirs >= 0:
                break
        recommends = theirs >= 0 and (ours < 0 or recommended[theirs] < followed[ours])
        line, at = (recommended, theirs) if recommends else (followed, ours)
        order[slot] = place = line[at]
        for passed in range(at, 0, -1):
            line[passed] = line[passed - 1]
        followed, recommended = (followed, line[1:]) if recommends else (line[1:], recommended)
        since_recommended = 0 if recommends else since_recommended + 1
        in_a_row = in_a_row + 1 if authors[place] == last_author else 1
        last_author = authors[place]
    return order

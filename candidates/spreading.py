"""Spreads authors and recommendations through an order, moving posts no further than it must."""

import numpy as np

from feed_storage.compiled import FLAG, FLOAT, INT, INTS, MASK, compiled_for, inner
from feed_storage.records.ids import Ints, Mask

# What the two rules can do to a post: keep it back, or let it pass one that they keep back.
HELD_BY_SHARE, LIFTED_BY_SHARE, HELD_BY_RUN, LIFTED_BY_RUN = 1, 2, 4, 8
_NOBODY = -1


@inner
def _first_not_by(queue: Ints, authors: Ints, author: int) -> int:
    for at in range(len(queue)):
        if authors[queue[at]] != author:
            return at
    return -1


@inner
def _note_passed(queue: Ints, chosen: int, moves: Ints, held: int, lifted: int) -> None:
    for waiting in queue:
        if waiting < chosen:
            moves[waiting] |= held
            moves[chosen] |= lifted


@compiled_for(INTS, MASK, INT, FLOAT, FLAG)
def spread(authors: Ints, is_recommended: Mask, run: int, share: float, notes_moves: bool) -> tuple[Ints, Ints]:
    """Reorders `range(len(authors))`. With `notes_moves`, it also says for each what the rules did to it.

    While followed posts are left, recommendations take at most `share` of the slots. Within that, no author has
    more than `run` in a row while another has a post left.
    """
    order, moves = np.empty(len(authors), np.int64), np.zeros(len(authors), np.int64)
    # Two queues of the posts that have no slot yet, each best first.
    followed, recommended = np.nonzero(~is_recommended)[0], np.nonzero(is_recommended)[0]
    last_author, in_a_row, since_recommended = _NOBODY, 0, 0
    for slot in range(len(order)):
        may_recommend = (since_recommended + 1) * share > 0.999999 or not len(followed)
        # First without the author whose run is full, and if nobody else has a post, with them.
        for barred_author in (last_author if in_a_row >= run else _NOBODY, _NOBODY):
            ours = _first_not_by(followed, authors, barred_author)
            theirs = _first_not_by(recommended, authors, barred_author) if may_recommend else -1
            if ours >= 0 or theirs >= 0:
                break
        recommends = theirs >= 0 and (ours < 0 or recommended[theirs] < followed[ours])
        queue, at = (recommended, theirs) if recommends else (followed, ours)
        order[slot] = chosen = queue[at]
        if notes_moves:
            _note_passed(followed, chosen, moves, HELD_BY_RUN, LIFTED_BY_RUN)
            held, lifted = (HELD_BY_RUN, LIFTED_BY_RUN) if may_recommend else (HELD_BY_SHARE, LIFTED_BY_SHARE)
            _note_passed(recommended, chosen, moves, held, lifted)
        for passed in range(at, 0, -1):
            queue[passed] = queue[passed - 1]
        followed, recommended = (followed, queue[1:]) if recommends else (queue[1:], recommended)
        since_recommended = 0 if recommends else since_recommended + 1
        in_a_row = in_a_row + 1 if authors[chosen] == last_author else 1
        last_author = authors[chosen]
    return order, moves

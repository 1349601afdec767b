"""Spreads authors, conversations and recommendations through an order, moving posts no further than it must.

It fills one slot after another. Each goes to the first waiting post that breaks no rule or, if every one breaks some,
to the first whose worst breach is the least.
"""

from typing import NamedTuple

import numpy as np

from candidates.policy import PAGE, Policy
from candidates.sets import indexes_in
from feed_storage.compiled import FLAG, FLOAT, INT, INTS, TABLE, compiled_for, inner
from feed_storage.records.ids import Ints

# The rows of the table that `spread` takes.
AUTHOR, ACCOUNT, CONVERSATION, KIND = range(4)
# The kinds of post. A fresh one has a claim to the followed posts' share. A demoted one was moved down on purpose.
FRESH, RECOMMENDED, DEMOTED = 1, 2, 4
# What a post would breach by taking a slot, from the least to the worst.
STALE, AUTHOR_LIMIT, AUTHOR_RUN, UNDOES_DEMOTION, SHARE, CONVERSATION_LIMIT = 1, 2, 4, 8, 16, 32
# The upper half of the first page is where most viewers act, so exploration leaves it alone.
_FIRST_EXPLORING_SLOT = PAGE // 2


class Spread(NamedTuple):
    order: Ints
    # The posts that took a slot for exploration.
    explored: Ints
    # For each post, the breaches for which it was kept waiting, and those for which the posts that it passed were.
    held: Ints
    lifted: Ints


def spread(posts: Ints, policy: Policy, drawn: Ints, phase: float, notes_moves: bool) -> Spread:
    """Reorders the columns of `posts`, which are best first. `held` and `lifted` are zeros without `notes_moves`.

    The `drawn` take the slots for exploration in turn. `phase`, from 0 to 1, brings the first of those forward.
    """
    limits = policy.author_run, policy.author_limit, policy.conversation_limit
    shares = policy.recommendation_share, policy.exploration_share
    return Spread(*_spread(posts, *limits, *shares, drawn, phase, notes_moves))


@inner
def _has_claim(fresh: Ints, slots: Ints, conversations: Ints, on_page: Ints, limit: int) -> bool:
    """Whether a fresh post is waiting whose conversation has room."""
    at = 0
    while at < len(fresh) and (slots[fresh[at]] >= 0 or on_page[conversations[fresh[at]]] >= limit):
        at += 1
    return at < len(fresh)


@inner
def _worst(breaches: int) -> int:
    while breaches & (breaches - 1):
        breaches &= breaches - 1
    return breaches


@compiled_for(TABLE, INT, INT, INT, FLOAT, FLOAT, INTS, FLOAT, FLAG)
def _spread(
    posts: Ints,
    run: int,
    author_limit: int,
    conversation_limit: int,
    share: float,
    exploration_share: float,
    drawn: Ints,
    credit: float,
    notes_moves: bool,
) -> tuple[Ints, Ints, Ints, Ints]:
    count, kinds = posts.shape[1], posts[KIND]
    # Each author, account and conversation goes by the index of its first post.
    authors, accounts = indexes_in(posts[AUTHOR], posts[AUTHOR]), indexes_in(posts[ACCOUNT], posts[ACCOUNT])
    conversations = indexes_in(posts[CONVERSATION], posts[CONVERSATION])
    on_page = np.zeros((3, count), np.int64)
    # Below the slot that is being filled this is the result, and from there on the posts that wait.
    order, slots, breaches = np.arange(count), np.full(count, -1), np.zeros(count, np.int64)
    held, lifted, explored = np.zeros(count, np.int64), np.zeros(count, np.int64), np.zeros(count, np.bool_)
    fresh, last_author, in_a_row, last_recommended = np.nonzero(kinds & FRESH)[0], -1, 0, -1
    for slot in range(count):
        while len(fresh) and slots[fresh[0]] >= 0:
            fresh = fresh[1:]
        is_their_turn = share > 0 if last_recommended < 0 else (slot - last_recommended) * share > 0.999999
        is_reserved = not is_their_turn and _has_claim(
            fresh, slots, conversations, on_page[CONVERSATION], conversation_limit
        )
        best, kinds_passed, has_passed_undemoted = slot, 0, False
        for at in range(slot, count):
            post, breach = order[at], 0
            if on_page[CONVERSATION, conversations[post]] >= conversation_limit:
                breach |= CONVERSATION_LIMIT
            if is_reserved and kinds[post] & RECOMMENDED:
                breach |= SHARE
            elif is_reserved and not kinds[post] & FRESH and kinds_passed & RECOMMENDED:
                breach |= STALE
            if kinds[post] & DEMOTED and has_passed_undemoted:
                breach |= UNDOES_DEMOTION
            if authors[post] == last_author and in_a_row >= run:
                breach |= AUTHOR_RUN
            if max(on_page[AUTHOR, authors[post]], on_page[ACCOUNT, accounts[post]]) >= author_limit:
                breach |= AUTHOR_LIMIT
            breaches[at], kinds_passed = breach, kinds_passed | kinds[post]
            has_passed_undemoted |= not kinds[post] & DEMOTED
            if breach < breaches[best]:
                best = at
            if not breach:
                break

        while len(drawn) and slots[drawn[0]] >= 0:
            drawn = drawn[1:]
        if kinds[order[best]] & RECOMMENDED:
            last_recommended, credit = slot, credit + exploration_share
            if credit >= 1 and slot >= _FIRST_EXPLORING_SLOT and len(drawn):
                new = drawn[0]
                if on_page[AUTHOR, authors[new]] < author_limit and authors[new] != last_author:
                    best, credit, explored[new] = slot, credit - 1, True
                    while order[best] != new:
                        best += 1

        chosen = order[best]
        slots[chosen] = slot
        for at in range(best - 1, slot - 1, -1):
            if notes_moves and not explored[chosen]:
                rule = _worst(breaches[at] & ~breaches[best])
                held[order[at]] |= rule
                lifted[chosen] |= rule
            order[at + 1] = order[at]
        order[slot] = chosen
        in_a_row = in_a_row + 1 if authors[chosen] == last_author else 1
        last_author = authors[chosen]
        # The next slot shares a page with this one, and with none before the last `PAGE - 1`.
        for post, change in ((chosen, 1), (order[max(slot - PAGE + 1, 0)], -1 if slot >= PAGE - 1 else 0)):
            on_page[AUTHOR, authors[post]] += change
            on_page[ACCOUNT, accounts[post]] += change
            on_page[CONVERSATION, conversations[post]] += change
    return order, np.nonzero(explored)[0], held, lifted

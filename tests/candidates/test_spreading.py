from collections import Counter
from typing import NamedTuple

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from candidates.policy import PAGE, Policy
from candidates.spreading import DEMOTED, FRESH, RECOMMENDED, spread

STALE = 0
LOOSE = {"recommendation_share": 1, "author_run": 99, "author_limit": PAGE, "conversation_limit": PAGE}


class Post(NamedTuple):
    author: int
    conversation: int
    kind: int


def spread_out(posts, drawn=(), phase=0, **policy):
    table = np.array([(author, author, *rest) for author, *rest in posts], np.int64).reshape(-1, 4).T
    order = spread(table, Policy(1, 1, **LOOSE | policy), np.array(drawn, np.int64), phase, True).order.tolist()
    assert sorted(order) == list(range(len(posts)))
    return order


def spread_posts(posts, **policy):
    return [posts[index] for index in spread_out(posts, **policy)]


def apart(*kinds):
    return [Post(index, index, kind) for index, kind in enumerate(kinds)]


def posts_of(*kinds):
    return st.lists(st.builds(Post, st.integers(1, 8), st.integers(1, 14), st.sampled_from(kinds)), max_size=60)


any_posts, undemoted = posts_of(FRESH, STALE, RECOMMENDED, DEMOTED), posts_of(FRESH, STALE, RECOMMENDED)
limits = st.integers(1, 4)


@given(any_posts, limits, st.sampled_from([0.1, 0.2, 0.25, 0.5]))
def test_recommendations_keep_to_their_share_while_fresh_posts_are_left(posts, limit, share):
    kinds = [post.kind for post in spread_posts(posts, recommendation_share=share, author_limit=limit, author_run=2)]
    for at, kind in enumerate(kinds):
        if kind == RECOMMENDED and FRESH in kinds[at:]:
            assert RECOMMENDED not in kinds[max(at + 1 - round(1 / share), 0) : at]


@given(any_posts, limits)
def test_a_conversation_passes_its_limit_only_when_nothing_else_is_left(posts, limit):
    order = spread_posts(posts, conversation_limit=limit, recommendation_share=0.2, author_limit=2, author_run=1)
    for at, post in enumerate(order):
        on_page = Counter(each.conversation for each in order[max(at + 1 - PAGE, 0) : at])
        assert on_page[post.conversation] < limit or all(on_page[each.conversation] >= limit for each in order[at:])


@given(undemoted, limits)
def test_an_author_passes_their_limit_only_when_no_other_may_come(posts, limit):
    authors = [post.author for post in spread_posts(posts, author_limit=limit)]
    for at, author in enumerate(authors):
        on_page = Counter(authors[max(at + 1 - PAGE, 0) : at])
        assert on_page[author] < limit or all(on_page[each] >= limit for each in authors[at:])


@given(undemoted, limits)
def test_an_author_runs_on_only_when_no_other_may_come(posts, run):
    authors = [post.author for post in spread_posts(posts, author_run=run, author_limit=3)]
    for at in range(run, len(authors)):
        assert len(set(authors[at - run : at + 1])) > 1 or len(set(authors[at:])) == 1


@given(any_posts)
def test_nothing_moves_that_need_not(posts):
    assert spread_out(posts) == list(range(len(posts)))


def test_a_post_moves_no_further_than_it_must():
    by_authors = [Post(author, index, FRESH) for index, author in enumerate([1, 1, 1, 1, 1, 2, 3])]
    assert spread_out(by_authors, author_run=2) == [0, 1, 5, 2, 3, 6, 4]
    assert spread_out(apart(*[RECOMMENDED] * 2, *[FRESH] * 5), recommendation_share=0.2) == [0, 2, 3, 4, 5, 1, 6]


def test_a_stale_post_passes_no_recommendation_and_yields_to_no_fresh_post():
    kinds = RECOMMENDED, STALE, RECOMMENDED, STALE, FRESH
    assert spread_out(apart(*kinds), recommendation_share=0.2) == [0, 1, 4, 2, 3]


def test_no_limit_on_authors_brings_a_demoted_post_back():
    posts = [*(Post(1, index, FRESH) for index in range(6)), Post(2, 9, DEMOTED)]
    assert spread_out(posts, author_run=1, author_limit=2) == list(range(7))


def test_drawn_posts_take_their_share_of_the_recommendations_slots():
    order = spread_out(apart(*[RECOMMENDED] * 40), drawn=[39, 2, 38, 37], phase=0.5, exploration_share=0.125)
    assert [(slot, post) for slot, post in enumerate(order[:30]) if post > 30] == [(10, 39), (11, 38), (19, 37)]

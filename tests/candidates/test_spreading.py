import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from candidates import spreading


def mix(authors, is_recommended, run, share):
    return spreading.spread(np.array(authors, np.int64), np.array(is_recommended, bool), run, share, False)[0].tolist()


posts = st.lists(st.tuples(st.integers(1, 4), st.booleans()), max_size=40)
runs = st.integers(1, 3)


def mixed(posts, run, share):
    order = mix([author for author, _ in posts], [recommended for _, recommended in posts], run, share)
    assert sorted(order) == list(range(len(posts)))
    return order


@given(posts, runs, st.sampled_from([0, 0.1, 0.2, 0.3, 0.5, 1]))
def test_recommendations_keep_to_their_share_while_followed_posts_are_left(posts, run, share):
    kinds = [posts[place][1] for place in mixed(posts, run, share)]
    for end in range(len(kinds)):
        assert all(kinds[end:]) or sum(kinds[:end]) <= share * end + 1e-9


@given(posts, runs)
def test_an_author_runs_on_only_when_no_other_may_come(posts, run):
    order = [posts[place] for place in mixed(posts, run, 0.2)]
    for at in range(run, len(order)):
        if len({author for author, _ in order[at - run : at + 1]}) == 1:
            others = [recommended for author, recommended in order[at:] if author != order[at][0]]
            is_their_turn = at >= 4 and not any(recommended for _, recommended in order[at - 4 : at])
            has_followed = not all(recommended for _, recommended in order[at:])
            assert not others or (all(others) and has_followed and not is_their_turn)


@given(posts, runs)
def test_one_authors_posts_of_one_kind_keep_their_order(posts, run):
    order = mixed(posts, run, 0.2)
    for kind in set(posts):
        places = [place for place in order if posts[place] == kind]
        assert places == sorted(places)


@given(posts)
def test_nothing_moves_that_need_not(posts):
    assert mixed(posts, len(posts) + 1, 1) == list(range(len(posts)))


def test_a_post_moves_no_further_than_it_must():
    assert mix([1, 1, 1, 1, 1, 2, 3], [False] * 7, 2, 0.2) == [0, 1, 5, 2, 3, 6, 4]
    assert mix(range(7), [True, True, *[False] * 5], 2, 0.2) == [2, 3, 4, 5, 0, 6, 1]

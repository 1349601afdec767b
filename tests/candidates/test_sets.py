import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from candidates.sets import indexes_in, indexes_in_sorted, is_first

ids = st.lists(st.integers(-3, 3) | st.integers(-(2**63), 2**63 - 1) | st.integers(0, 9).map(lambda n: n << 22))


@given(ids, ids)
def test_places_are_those_that_a_list_gives(values, members):
    found = indexes_in(np.array(values, np.int64), np.array(members[::-1], np.int64)[::-1])
    assert found.tolist() == [members.index(value) if value in members else -1 for value in values]
    assert is_first(np.array(values, np.int64)).tolist() == [values.index(v) == at for at, v in enumerate(values)]


@given(ids, st.sets(st.integers(-40, 40)))
def test_sorted_members_give_the_same_places_whether_they_are_few_or_many(values, members):
    values, members = np.array(values, np.int64), np.array(sorted(members), np.int64)
    for some in (values, values[:1]):
        assert indexes_in_sorted(some, members).tolist() == indexes_in(some, members).tolist()

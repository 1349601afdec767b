"""Model files that must be refused before anything indexes by them."""

import re

import numpy as np
import pandas
import pytest

from feed_storage.errors import Invalid
from ranker.scoring.model_text import read_header, read_trees, to_text
from tests.ranker.made import trained

ROWS = np.column_stack([np.arange(600) % 50, np.arange(600) % 7])
MODEL = trained(ROWS, (ROWS[:, 0] % 3 == 0) & (ROWS[:, 1] > 2), "ab", categorical=["a"], min_data_per_group=2)


@pytest.mark.parametrize(
    ("key", "first_value", "cause"),
    [
        ("split_feature", "2", "a feature that the model doesn't name"),
        ("split_feature", "-1", "a feature that the model doesn't name"),
        ("left_child", "0", "back up its tree"),
        ("left_child", "99", "out of its tree"),
        ("left_child", "-99", "out of its tree"),
        ("leaf_value", "nan", "not a number"),
        ("leaf_value", "", "too few or too many values in leaf_value"),
        ("threshold", "x", "could not convert"),
        ("decision_type", "77", "no known kind"),
        ("num_leaves", "0", "too few or too many"),
        ("num_leaves", "9" * 30, "damaged"),
        ("cat_boundaries", "-4", "out of order"),
        ("cat_threshold", "-1", "damaged"),
    ],
)
def test_a_damaged_tree_is_refused(key, first_value, cause):
    read_trees(MODEL, 2)
    with pytest.raises(Invalid, match=cause):
        read_trees(re.sub(rf"\n{key}=\S+", f"\n{key}={first_value}", MODEL, count=1), 2)


def test_splits_that_share_a_child_are_refused():
    left = re.search(r"\nleft_child=(.*)", MODEL)[1]
    with pytest.raises(Invalid, match="two splits lead to one node"):
        read_trees(re.sub(r"\nright_child=.*", f"\nright_child={left}", MODEL, count=1), 2)


@pytest.mark.parametrize("kept", [0, 3, 100, len(MODEL) // 4, len(MODEL) - 300, len(MODEL) - 3])
def test_a_file_cut_short_is_refused(kept):
    with pytest.raises(Invalid):
        read_header(MODEL[:kept])


def test_multiclass_is_refused():
    with pytest.raises(Invalid, match="multiclass"):
        read_header(trained(ROWS, ROWS[:, 1] % 3, "ab", objective="multiclass", num_class=3))


def test_pandas_categories_are_refused_unless_they_are_their_own_codes():
    def model(offset):
        return trained(pandas.DataFrame({"a": pandas.Categorical(ROWS[:, 1] + offset)}), ROWS[:, 1] > 2, "a")

    assert read_header(model(0)).features == ["a"]
    with pytest.raises(Invalid, match="pandas `category`"):
        read_header(model(10))


@pytest.mark.parametrize(("ending", "encoding"), [("\r\n", "utf-8"), ("\n", "utf-8-sig"), ("\r", "utf-8-sig")])
def test_line_ends_and_a_byte_order_mark_change_nothing(ending, encoding):
    assert to_text(MODEL.replace("\n", ending).encode(encoding)) == MODEL

"""LightGBM's parameters: our defaults, and the user's over them."""

import os
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

import msgspec
from lightgbm.basic import _ConfigAliases

from feed_storage.errors import Invalid

DEFAULTS = {
    # Each tree costs every ranked page some time.
    "num_iterations": 200,
    "early_stopping_round": 20,
    "min_data_in_leaf": 20,
    "min_sum_hessian_in_leaf": 2,
    "lambda_l2": 30,
    "feature_fraction": 0.3,
    "max_bin": 63,
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
}

# Large training sets use the last shape. It would overfit a small one, where each is tried and validation chooses.
SHAPES = (
    {"num_leaves": 4, "learning_rate": 0.12},
    {"num_leaves": 8, "learning_rate": 0.06},
    {"num_leaves": 48, "learning_rate": 0.12},
)
SMALL_LESSON = 250_000

# Calibration and the constraints depend on these, and `--seed` sets the last.
_FIXED = ("objective", "num_class", "sigmoid", "monotone_constraints", "categorical_feature", "seed")
# With these, LightGBM would read or write files, or call other machines.
_NOT_FOR_HERE = ("machines", "num_machines", "machine_list_filename", "tree_learner", "forcedsplits_filename")


def lightgbm_parameters(chosen: Mapping[str, str], seed: int) -> dict[str, Any]:
    """LightGBM ignores an unknown name, and lets a main name win over an alias, so both are settled here."""
    main_names = {alias: main for main, aliases in _ConfigAliases._get_all_param_aliases().items() for alias in aliases}
    # One core is left to a server on the same machine.
    parameters: dict[str, Any] = {**DEFAULTS, "num_threads": max(1, (os.cpu_count() or 1) - 1)}
    for name, value in chosen.items():
        if name not in main_names:
            nearest = get_close_matches(name, main_names, 1, 0)[0]
            raise Invalid(f"param: LightGBM has no parameter {name[:64]!r}; the nearest is {nearest}")
        if main_names[name] in _FIXED + _NOT_FOR_HERE:
            raise Invalid(f"param: {name} can't be set here; train on `homefeed training-set` and use `model add`")
        try:
            parameters[main_names[name]] = msgspec.json.decode(value)
        except msgspec.DecodeError:
            parameters[main_names[name]] = value
    return parameters | {"objective": "binary", "seed": seed}

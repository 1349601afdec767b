"""Users' own features for training, as they stood just before each row's time, from Feast's offline store."""

import warnings
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path

import numpy as np
import pyarrow as pa
from feast import FeatureStore
from feast.types import String
from numpy.typing import NDArray

from feature_store.user_repo import Readable, as_key, open_repo, read_views
from feed_storage.errors import Invalid

# Feast's local offline stores pair every row with every version of its key before they pick one.
CHUNK_ROWS = 20_000
_TIME, _INDEX = "event_timestamp", "homefeed_place"


def join_user_features(repo: Path, rows: pa.Table, names: Sequence[str]) -> NDArray[np.float32]:
    """A row for each of `rows` and a column for each name, NaN where there was no value.

    `rows` has `viewer_id`, `author_id`, `post_external_id`, `post_id` and `time`, in Unix milliseconds.
    """
    store = open_repo(repo)
    views, _ = read_views(store)
    known = [name for view in views for name in view.fields]
    if unknown := next((name for name in names if name not in known), None):
        hint = "".join(f"; the nearest is {name!r}" for name in get_close_matches(unknown, known, n=1, cutoff=0))
        raise Invalid(f"feature {unknown!r}: {repo} has no such feature{hint or '; run `feast apply` there'}")
    values = np.full((rows.num_rows, len(names)), np.nan, np.float32)
    for view in views:
        if rows.num_rows and (columns := [column for column, name in enumerate(names) if name in view.fields]):
            values[:, columns] = _join_view(store, view, rows, [names[column] for column in columns])
    return values


def _join_view(store: FeatureStore, view: Readable, rows: pa.Table, names: list[str]) -> NDArray[np.float32]:
    # Feast merges rows with equal keys and time, so it is asked about each only once.
    every = rows.select([*(key.name for key in view.keys), "time"]).to_pandas()
    groups = every.groupby(list(every.columns), dropna=False, observed=True)
    indexes = groups.ngroup().to_numpy()
    asked = every.assign(**{_INDEX: indexes}).drop_duplicates(_INDEX).dropna().sort_values(_INDEX)
    for key in view.keys:
        asked[key.name] = np.array([as_key(key, str(each)) for each in asked[key.name]], object)
        asked = asked.dropna().astype({key.name: object if key.dtype == String else np.int64})
    # Feast's join includes the instant itself, which would let a label into its own features.
    just_before = (asked.pop("time").astype(np.int64) * 1000 - 1) * 1000
    asked[_TIME] = just_before.astype("datetime64[ns]").dt.tz_localize("UTC")

    references = [f"{view.view.name}:{view.fields[name].name}" for name in dict.fromkeys(names)]
    values = np.full((groups.ngroups, len(names)), np.nan, np.float32)
    for start in range(0, len(asked), CHUNK_ROWS):
        chunk = asked.iloc[start : start + CHUNK_ROWS]
        # Feast's file store sets off a warning of pandas that its users can do nothing about.
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            found = store.get_historical_features(chunk, references, full_feature_names=True).to_df()
        with np.errstate(over="ignore"):
            values[found[_INDEX].to_numpy(np.int64)] = found[names].astype("Float64").to_numpy(float, na_value=np.nan)
    joined: NDArray[np.float32] = values[indexes]
    return joined

"""Features from a user's own Feast repository. Feast takes seconds to import, so it is loaded only if one is used."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from feed_storage.errors import Invalid
from ranker.training.case import Case
from ranker.training.options import Selection
from ranker.training.sources import Material


def own_feature_types(repo: Path | None, selection: Selection) -> dict[str, str]:
    """Empty unless the selection could name one of them."""
    if not repo or not (selection.only or selection.add):
        return {}
    from feature_store.user_repo import open_repo, read_views

    views, _ = read_views(open_repo(repo))
    return {name: str(field.dtype) for view in views for name, field in view.fields.items()}


def read_own_features(material: Material, cases: Sequence[Case], names: Sequence[str]) -> NDArray[np.float32]:
    if not material.feature_repo:
        raise Invalid(f"feature {names[0]!r}: it isn't built in; name its Feast repository in HOMEFEED_FEATURE_REPO")
    from feature_store.offline.joined import join_user_features

    return join_user_features(material.feature_repo, keys(material, cases), names)


def keys(material: Material, cases: Sequence[Case]) -> pa.Table:
    """For each row: the caller's own IDs, and the time in Unix milliseconds."""
    past = material.past
    posts = [past.posts[post] for case in cases for post in case.posts]
    return pa.table(
        {
            "time": [case.time for case in cases for _ in case.posts],
            "viewer_id": [past.account_ids[case.viewer] for case in cases for _ in case.posts],
            "author_id": [post.author_id for post in posts],
            "post_id": [post.id for post in posts],
            "post_external_id": [post.external_id for post in posts],
        }
    )

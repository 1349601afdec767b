"""Features from a user's own Feast repository. Feast takes seconds to import, so it is loaded only if one is used."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from feed_storage.errors import Invalid
from ranker.training.cases import Cases
from ranker.training.material import Material
from ranker.training.options import Selection


def own_feature_types(repo: Path | None, selection: Selection) -> dict[str, str]:
    """Empty unless the selection could name one of them."""
    if not repo or not (selection.only or selection.add):
        return {}
    from feature_store.user_repo import open_repo, read_views

    views, _ = read_views(open_repo(repo))
    return {name: str(field.dtype) for view in views for name, field in view.fields.items()}


def read_own_features(material: Material, cases: Cases, names: Sequence[str]) -> NDArray[np.float32]:
    if not material.feature_repo:
        raise Invalid(f"feature {names[0]!r}: it isn't built in; name its Feast repository in HOMEFEED_FEATURE_REPO")
    from feature_store.offline.joined import join_user_features

    return join_user_features(material.feature_repo, keys(material, cases), names)


def keys(material: Material, cases: Cases) -> pa.Table:
    """For each row: the caller's own IDs, and the time in Unix milliseconds."""
    rows, past = cases.rows, material.past
    viewers, posts = past.account_names(rows["viewer"]), past.post_names(rows["post"])
    # An account may be erased at any moment.
    authors, external_ids = zip(*(posts.get(post, ("", "")) for post in rows["post"].tolist()), strict=True)
    return pa.table(
        {
            "time": rows["time"],
            "viewer_id": [viewers.get(viewer, "") for viewer in rows["viewer"].tolist()],
            "author_id": list(authors),
            "post_id": rows["post"],
            "post_external_id": list(external_ids),
        }
    )

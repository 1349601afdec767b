"""From a request and its rows to the matrix that a model reads."""

from collections.abc import Sequence
from struct import Struct

import numpy as np
from numpy.typing import NDArray

from feature_store.arithmetic import views
from feature_store.arithmetic.features import FEATURE_NAMES
from feature_store.arithmetic.schema import Rows, View
from feature_store.request import FeatureRequest
from feed_storage.records.ids import NO_INTS, Ints
from feed_storage.records.media import MediaKind
from feed_storage.records.posts import Post

_DTYPES = [view.dtype for view in views.VIEWS]
_NAMED = np.dtype([(name, np.float32) for name in FEATURE_NAMES])
_CANDIDATE = np.dtype(
    [(name, "<i8") for name in ("id", "author", "root", "target_author", "characters", "images", "videos")]
)
_pack_candidate = Struct("<7q").pack


def needed(request: FeatureRequest) -> dict[str, list[int]]:
    """For each view, the distinct rows that `compute` reads."""
    viewer = [request.viewer] if request.viewer > 0 else []
    return {
        views.POST_STATS.name: list({post.id for post in request.posts}),
        views.AUTHOR_STATS.name: list({post.author for post in request.posts}),
        views.CONVERSATION.name: list({post.ancestors[0] if post.ancestors else post.id for post in request.posts}),
        views.VIEWER_STATS.name: viewer,
        views.VIEWER_AUTHOR.name: viewer,
        views.VIEWER_CONVERSATION.name: viewer,
    }


def compute(request: FeatureRequest, rows: Rows) -> NDArray[np.float32]:
    """A row for each post and a column for each of `FEATURES`."""
    # Here, so that what only writes rows or lists features doesn't load numba.
    from feature_store.arithmetic.formulas import fill

    candidates, viewer = np.frombuffer(b"".join(_candidates(request.posts)), _CANDIDATE), request.viewer
    packed = (
        _records(views.POST_STATS, rows, candidates["id"].tolist()),
        _records(views.AUTHOR_STATS, rows, candidates["author"].tolist()),
        _records(views.VIEWER_STATS, rows, [viewer]),
        _records(views.CONVERSATION, rows, candidates["root"].tolist()),
        _pairs(views.VIEWER_AUTHOR, rows.get(views.VIEWER_AUTHOR.name, {}).get(viewer)),
        _pairs(views.VIEWER_CONVERSATION, rows.get(views.VIEWER_CONVERSATION.name, {}).get(viewer)),
    )
    records, numbers = tuple(map(np.frombuffer, packed, _DTYPES)), tuple(map(np.frombuffer, packed))
    values, following = (
        np.empty((len(candidates), len(FEATURE_NAMES)), np.float32),
        np.array(request.following, np.int64),
    )
    fill(values, values.ravel().view(_NAMED), candidates, int(viewer), following, float(request.now), records, numbers)
    return values


def compile_now() -> None:
    """Otherwise the first `compute` does, which can take seconds."""
    compute(FeatureRequest(0, "", 0, [], NO_INTS, {}), {})
    affinity(None, NO_INTS)


def affinity(row: bytes | None, authors: Ints) -> NDArray[np.float64]:
    """How often a viewer has engaged with each author, from the viewer's row of `VIEWER_AUTHOR`."""
    from feature_store.arithmetic.formulas import engagements_with

    partners = np.frombuffer(_pairs(views.VIEWER_AUTHOR, row), views.VIEWER_AUTHOR.dtype)
    return engagements_with(partners, np.array(authors, np.int64))


def _candidates(posts: Sequence[Post]) -> list[bytes]:
    return [
        _pack_candidate(
            post.id,
            post.author,
            post.ancestors[0] if post.ancestors else post.id,
            post.target_author,
            len(post.text),
            _count(post, MediaKind.IMAGE) if post.media else 0,
            _count(post, MediaKind.VIDEO) if post.media else 0,
        )
        for post in posts
    ]


def _count(post: Post, kind: MediaKind) -> int:
    return sum(media.kind == kind for media in post.media)


def _records(view: View, rows: Rows, numbers: list[int]) -> bytes:
    stored, unknown = rows.get(view.name, {}).get, view.unknown
    return b"".join([stored(number) or unknown for number in numbers])


def _pairs(view: View, row: bytes | None) -> bytes:
    """The row's records, after one of zeros that stands for every pair that it lacks."""
    return bytes(view.dtype.itemsize) + (row or b"")

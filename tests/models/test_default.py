"""The shipped files of the default model."""

import numpy as np
import pytest

from feature_store.arithmetic import FEATURE_NAMES, FEATURES, compute, fold
from feature_store.request import FeatureRequest
from feed_storage.records.clock import DAY, HOUR, MINUTE, SECOND
from feed_storage.records.ids import NO_INTS
from ranker.registry.versions import BUILT_IN
from ranker.scoring.scorer import Scorer
from ranker.version import MANIFEST, from_files, read_manifest
from tests.histories import START, creating, engagements, event, post_at, steady_posts

VIEWER, NOW = 101, START + 100 * DAY


@pytest.fixture(scope="module")
def scorer():
    files = {path.name: path.read_bytes() for path in BUILT_IN.iterdir()}
    return Scorer(from_files("default", read_manifest("default", files[MANIFEST]), files), FEATURE_NAMES)


def values(posts, activity, now=NOW):
    return compute(FeatureRequest.of(VIEWER, "viewer", now, posts, NO_INTS, {}), fold({}, activity))


def test_every_constraint_holds(scorer):
    posts = steady_posts(400)
    base = values(posts[::4], creating(posts) + engagements(posts, by_taste=True), START + 400 * MINUTE)
    for column, feature in enumerate(FEATURES):
        if feature.direction:
            scores = []
            for value in (-1e6, -100, 0, 0.01, 0.3, 1, 3, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e8):
                changed = base.copy()
                changed[:, column] = value
                scores.append(scorer.score(changed).total)
            assert (np.diff(scores, axis=0) * feature.direction >= -1e-12).all(), feature.name


@pytest.mark.parametrize("gap", [10, SECOND, MINUTE, HOUR, DAY])
@pytest.mark.parametrize("one_author", [True, False])
@pytest.mark.parametrize("viewer_was_active", [True, False])
def test_a_newer_post_is_never_worse_at_any_pace(scorer, gap, one_author, viewer_was_active):
    posts = [post_at(NOW - n * gap, 1 if one_author else n) for n in range(1, 61)]
    own = [post_at(NOW - 30 * gap + 1, VIEWER)] * viewer_was_active
    scores = scorer.score(values(posts, creating(posts + own))).total
    assert (np.diff(scores) <= 1e-12).all()
    assert gap < MINUTE or scores[0] > scores[-1]


@pytest.mark.parametrize("action", ["like", "reply"])
@pytest.mark.parametrize("age", [SECOND, HOUR, DAY])
def test_an_author_whom_the_viewer_engages_with_more_is_never_worse(scorer, action, age):
    """Every author gets 20 engagements, of which more and more are the viewer's."""
    authors, activity = range(1, 22), []
    for author in authors:
        old = [post_at(NOW - 3 * DAY + 100 * n + author, author) for n in range(20)]
        activity += creating(old)
        activity += [event(VIEWER if n < author - 1 else 200, action, p, NOW - 2 * DAY) for n, p in enumerate(old)]
    posts = [post_at(NOW - age + author, author) for author in authors]
    scores = scorer.score(values(posts, activity + creating(posts))).total
    assert (np.diff(scores) >= -1e-12).all()
    assert scores[-1] > scores[0]


def test_a_post_with_more_likes_is_never_worse(scorer):
    posts = [post_at(NOW - HOUR + author, author) for author in range(1, 21)]
    likes = [event(200 + n, "like", post, NOW - MINUTE) for count, post in enumerate(posts) for n in range(count)]
    scores = scorer.score(values(posts, creating(posts) + likes)).total
    assert (np.diff(scores) >= -1e-12).all()
    assert scores[-1] > scores[0]

import numpy as np
import pytest

from feature_store.arithmetic import FEATURE_NAMES
from feature_store.offline.replay import Replay
from feed_storage.records.graph import Graph
from feed_storage.records.ids import NO_INTS, id_at
from tests.histories import START, event, past_of, post_at

VIEWER, AUTHOR, THEN = 1, 2, START + 1000
POST = post_at(START, AUTHOR)


def replay():
    graph = Graph(np.array([AUTHOR]), np.array([id_at(THEN, generator=960)]), NO_INTS, NO_INTS, NO_INTS)
    return Replay(past_of([POST], [event(VIEWER, "like", POST, THEN)], {VIEWER: graph}))


@pytest.mark.parametrize("name", ["post_stats__likes", "viewer_author__engagements", "request__follows_author"])
def test_a_deed_or_follow_counts_only_after_its_own_instant(name):
    moving, column = replay(), FEATURE_NAMES.index(name)
    assert [moving.features(VIEWER, now, [POST.id])[0, column] for now in (THEN, THEN + 1)] == [0, 1]


def test_it_refuses_to_go_back():
    moving = replay()
    moving.features(VIEWER, THEN + 1, [POST.id])
    with pytest.raises(ValueError, match="back in time"):
        moving.features(VIEWER, THEN, [POST.id])

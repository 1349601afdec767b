"""Cases from impressions that the training log doesn't know, such as imported ones."""

import numpy as np

from feature_store.offline.scratch import Scratch
from feed_storage.compiled import compiled
from feed_storage.records.clock import MINUTE
from feed_storage.records.ids import Ints, Mask, time_of
from ranker.training.cases import UNKNOWN_POSITION, Cases
from ranker.training.viewer_groups import viewer_groups

VISIT = 30 * MINUTE

_UNSERVED = """
SELECT actor, post, number, time, action = 'impression' AS is_impression
FROM group_events ANTI JOIN group_served USING (number) ORDER BY actor, post, number
"""
_NOTE = """
INSERT INTO showings SELECT id, began, actor, post FROM given WHERE is_impression;
CREATE OR REPLACE TABLE placed AS
SELECT number, id, began AS time, 0 AS rank FROM given WHERE NOT is_impression AND has_impression;
INSERT INTO showing_outcomes FROM outcomes_of('placed');
"""


def find_impression_cases(scratch: Scratch, window: int) -> None:
    """The log's cases, which must have been found, and one for each other impression, with the actions that follow it.

    Clients report impressions late, so an action may also come first. The case then takes the action's time.
    """
    for _ in viewer_groups(scratch, "served"):
        events = scratch.columns(_UNSERVED)
        actors, posts, numbers, times, is_impression = (column.copy() for column in events.values())
        firsts = _showing_starts(actors, posts, times, is_impression, window)
        has_impression = np.bincount(firsts, is_impression)[firsts] > 0
        showings = {"id": numbers[firsts], "began": times[firsts], "has_impression": has_impression}
        scratch.run_on({**events, **showings}, _NOTE)


@compiled
def _showing_starts(actors: Ints, posts: Ints, times: Ints, is_impression: Mask, window: int) -> Ints:
    """For each event, the index of its showing's first. They are in order of actor, post and time."""
    starts, start, was_shown = np.empty(len(actors), np.int64), 0, False
    for at in range(len(actors)):
        is_another = actors[at] != actors[start] or posts[at] != posts[start] or times[at] > times[start] + window
        if is_another or (is_impression[at] and was_shown):
            start, was_shown = at, False
        starts[at], was_shown = start, was_shown or is_impression[at]
    return starts


def as_visits(cases: Cases) -> Cases:
    """Joins a viewer's impressions that came close together, so that their posts can be put in an order.

    The visit has the features of its start. With each impression's own, a like would lift whatever came after it.
    """
    rows = cases.rows.copy()
    alone = np.flatnonzero(rows["position"] == UNKNOWN_POSITION)
    alone = alone[rows["viewer"][alone].argsort(kind="stable")]
    firsts = alone[_visit_starts(rows["viewer"][alone], rows["time"][alone], time_of(rows["post"][alone]))]
    rows["case"][alone], rows["time"][alone] = rows["case"][firsts], rows["time"][firsts]
    # A post that was shown twice in a visit counts as it did the first time.
    by_post = np.lexsort((rows["post"], rows["case"]))
    is_first = (np.diff(rows["case"][by_post], prepend=-1) != 0) | (np.diff(rows["post"][by_post], prepend=-1) != 0)
    kept = np.sort(by_post[is_first])
    return Cases(rows, cases.outcomes)[kept[np.lexsort((rows["case"][kept], rows["time"][kept]))]]


@compiled
def _visit_starts(viewers: Ints, times: Ints, created: Ints) -> Ints:
    """For each impression, the index of its visit's first. They are in order of viewer, and then of time."""
    starts, start = np.empty(len(viewers), np.int64), 0
    for at in range(len(viewers)):
        if viewers[at] != viewers[start] or times[at] > times[start] + VISIT or created[at] >= times[start]:
            start = at
        starts[at] = start
    return starts

"""Cases from impressions that the training log doesn't know, such as imported ones."""

from importlib.resources import files

import numpy as np

from feature_store.offline.scratch import Scratch, as_columns
from feed_storage.compiled import compiled
from feed_storage.records.clock import MINUTE
from feed_storage.records.ids import Ints, Mask, time_of
from ranker.training.cases import UNKNOWN_POSITION, Cases

VISIT = 30 * MINUTE

_TABLES = """
CREATE TABLE showings (id BIGINT, time BIGINT, viewer BIGINT, post BIGINT);
CREATE TABLE near_impressions (number BIGINT, id BIGINT, time BIGINT);
"""
_UNSERVED = """
SELECT actor, post, number, time, action = 'impression' AS is_impression
FROM events ANTI JOIN causes USING (number)
WHERE action <> 'post' AND EXISTS (FROM events WHERE action = 'impression')
ORDER BY actor, post, number
"""
_NOTE = """
INSERT INTO showings SELECT id, began, actor, post FROM given WHERE is_impression;
INSERT INTO near_impressions SELECT number, id, began FROM given WHERE NOT is_impression;
"""


def find_impression_cases(scratch: Scratch, window: int) -> None:
    """The log's cases, which must have been found, and one for each other impression, with the actions that follow it.

    Clients report impressions late, so an action may also come first. The case then takes the action's time.
    """
    scratch.run(_TABLES)
    latest = np.zeros(5, np.int64)
    for batch in scratch.batches(_UNSERVED):
        events = as_columns(batch)
        actors, posts, numbers, times, is_impression = events.values()
        ids, began = _showings(actors, posts, numbers, times, is_impression, window, latest)
        scratch.run_on({**events, "id": ids, "began": began}, _NOTE)
    scratch.run(files(__package__).joinpath("impression_cases.sql").read_text())


@compiled
def _showings(
    actors: Ints, posts: Ints, numbers: Ints, times: Ints, is_impression: Mask, window: int, latest: Ints
) -> tuple[Ints, Ints]:
    """For each event, the number and time of the first event of its showing. `latest` lasts from batch to batch."""
    ids, began = np.empty(len(actors), np.int64), np.empty(len(actors), np.int64)
    actor, post, first, start, impressions = latest
    for at in range(len(actors)):
        if (
            actors[at] != actor
            or posts[at] != post
            or times[at] > start + window
            or (is_impression[at] and impressions)
        ):
            actor, post, first, start, impressions = actors[at], posts[at], numbers[at], times[at], 0
        impressions += is_impression[at]
        ids[at], began[at] = first, start
    latest[0], latest[1], latest[2], latest[3], latest[4] = actor, post, first, start, impressions
    return ids, began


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

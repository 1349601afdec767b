"""Release 0.1.0 logged every feature. Training reads that log together with a later one that has fewer."""

from contextlib import closing

import numpy as np

from feature_store.arithmetic import FEATURE_NAMES
from feature_store.offline.replay import Replay, read_past
from feature_store.request import FeatureRequest
from feed_storage.blobs import FileBlobs
from feed_storage.blobs.event_log import EventLog
from feed_storage.records.clock import HOUR, MINUTE
from feed_storage.records.ids import NO_INTS
from feed_storage.store.opening import open_at
from ranker.ranking import Ranking
from ranker.served_log import RANKED, ServedLog
from ranker.training.examples import all_at_once, quietly
from ranker.training.log_cases import log_cases
from ranker.training.sources import Material
from tests.histories import event
from tests.ranker.made import LIKES


async def test_old_rows_keep_every_logged_value_and_new_rows_get_the_rest_recomputed(old_data):
    blobs = FileBlobs(old_data)
    with closing(open_at(old_data, None)) as store:
        past = await read_past(store)
    [table] = [rows async for rows in EventLog(blobs, RANKED).read()]
    viewer = next(number for number, name in past.account_ids.items() if name == "fan")
    old = [row for row in table.to_pylist() if row["viewer"] == viewer and row["post"] in past.posts]
    posts, then = [past.posts[row["post"]] for row in old], old[0]["time"]

    later, post_ids, scores = then + 2 * MINUTE, [post.id for post in posts], np.zeros(len(posts))
    log, likes = ServedLog(blobs, lambda: later), np.full((len(posts), 1), 70, np.float32)
    request = FeatureRequest.of(viewer, "fan", later, posts, NO_INTS, {})
    log.ranked(1, request, Ranking("narrow", scores, ["like"], scores[:, None], [LIKES], likes, False))
    log.page(1, "request", viewer, later, 0, post_ids, "narrow")
    await log.flush()

    seen = [event(viewer, "impression", post, time + MINUTE) for time in (then, later) for post in posts]
    cases, _ = await log_cases(blobs, seen, HOUR)
    values = all_at_once(Material(past, cases, [], HOUR), cases, FEATURE_NAMES, quietly).values
    recomputed = Replay(past).features(viewer, later, post_ids)
    recomputed[:, FEATURE_NAMES.index(LIKES)] = 70
    np.testing.assert_array_equal(values, [*([row[name] for name in FEATURE_NAMES] for row in old), *recomputed])

"""Cases from the training log: for each ranking, the served posts that the viewer saw, and what they did to them."""

from collections.abc import Callable, Iterator, Sequence

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from feature_store.arithmetic import CONTEXT_PREFIX
from feature_store.offline.scratch import Scratch
from feed_storage.records.ids import MAX_ID, Ints
from ranker.served_log import PAGES, RANKED
from ranker.training.cases import UNKNOWN_POSITION, Cases
from ranker.training.viewer_groups import script, viewer_groups

# Yields the files of one of the log's tables that were written at or after a time.
ReadLog = Callable[[str, int], Iterator[pa.Table]]


def find_log_cases(scratch: Scratch, read_log: ReadLog, window: int) -> None:
    for rows in read_log(PAGES, 0):
        scratch.run_on(
            rows, "INSERT INTO pages SELECT viewer, post, time, hash(request_id), session, position FROM given"
        )
        # Release 0.1.0 served only the home feed, and wrote no such column.
        feed = "coalesce(feed, 'home')" if "feed" in rows.column_names else "'home'"
        scratch.run_on(rows, f"INSERT INTO sessions SELECT DISTINCT session, {feed} FROM given")
    for rows in read_log(RANKED, 0):
        scratch.run_on(rows, "INSERT INTO rankings SELECT DISTINCT session, time, context FROM given")
    scratch.run(script("log_pages"), never=MAX_ID)
    for _ in viewer_groups(scratch, "pages"):
        scratch.run(script("log_cases"), window=window)
    scratch.run("DROP TABLE pages_by_actor")


def contexts(scratch: Scratch, cases: Cases) -> Iterator[tuple[slice, dict[str, str]]]:
    """The rows of each case that was ranked for a request with a context, and that context."""
    sessions = cases.rows["session"][cases.starts]
    if not sessions.any():
        return
    bounds = {"session": sessions, "at": cases.rows["time"][cases.starts], "start": cases.starts, "size": cases.sizes}
    scratch.run_on(bounds, "CREATE OR REPLACE TABLE asked AS FROM given")
    query = """
        SELECT start, size, context FROM rankings JOIN asked USING (session)
        WHERE context <> '{}' AND "at" >= since AND "at" < until
    """
    for batch in scratch.batches(query, 2048):
        for start, size, context in zip(*batch.to_pydict().values(), strict=True):
            yield slice(start, start + size), msgspec.json.decode(context)


def logged_values(
    read_log: ReadLog, cases: Cases, names: Sequence[str]
) -> Iterator[list[tuple[int, Ints, NDArray[np.float32]]]]:
    """For each file of the log, what the served model read: an index into `names`, rows of the cases, and values.

    A post that a session ranked twice was served from the later ranking, whose values come later here too.
    """
    served = np.flatnonzero((cases.rows["session"] != 0) & (cases.rows["position"] != UNKNOWN_POSITION))
    if not len(served):
        return
    sessions, posts = cases.rows["session"], cases.rows["post"]
    served = served[_mixed(sessions[served], posts[served]).argsort()]
    keys = _mixed(sessions[served], posts[served])
    for file in read_log(RANKED, int(cases.rows["time"][0])):
        session, post = file["session"].to_numpy(), file["post"].to_numpy()
        rows = served.take(keys.searchsorted(_mixed(session, post)), mode="clip")
        wanted = (sessions[rows] == session) & (posts[rows] == post) & ~file["features_missing"].to_numpy()
        if not wanted.any():
            continue
        found, rows, read = file.filter(wanted), rows[wanted], set(file.column_names)
        # NaN is a value that was read. Null is a column that only another model in the same file read.
        yield [
            (index, rows[found[name].is_valid().to_numpy()], found[name].drop_null().to_numpy())
            for index, name in enumerate(names)
            if name in read and not name.startswith(CONTEXT_PREFIX)
        ]


def _mixed(sessions: Ints, posts: Ints) -> Ints:
    """One number to search by. The multiplier is large and odd, so that two pairs almost never give the same."""
    return sessions * 0x2545F4914F6CDD1D + posts

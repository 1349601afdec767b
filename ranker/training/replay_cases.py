"""Cases for a history without impressions: the post that a viewer chose, among the newest that they might have.

A case's posts are never stored, since they are a hundred times the history. They are found again for those sampled.
"""

from collections.abc import Iterator

import numpy as np

from feature_store.offline.scratch import Columns, Scratch, as_columns
from feed_storage.compiled import compiled, find
from feed_storage.records.ids import EPOCH, TIME_SHIFT, Ints
from ranker.training.viewer_groups import script, viewer_groups

CANDIDATES = 100

# The search stops this many times as far back, so that an account that wrote nearly everything costs no more.
_FURTHEST = 20
_CHOICES_AT_ONCE = 10_000

_FIRST_ACTIONS = """
SELECT min(number) AS id, min(time) AS time, actor AS viewer, post
FROM group_actions WHERE done AND actor <> author GROUP BY actor, post ORDER BY viewer, id
"""
_CHOICES = "CREATE TABLE choices (id BIGINT, time BIGINT, viewer BIGINT, post BIGINT, rank BIGINT, size BIGINT)"


class NewestPosts:
    """Every post that the history names, and which of them one viewer after another has acted on."""

    def __init__(self, scratch: Scratch) -> None:
        scratch.run("CREATE TABLE IF NOT EXISTS posts AS SELECT post, min(author) AS author FROM events GROUP BY post")
        self._ids, self._authors = scratch.columns("FROM posts ORDER BY post").values()
        self._last_actor = np.zeros(len(self._ids), np.int64)

    def before(self, viewers: Ints, times: Ints, count: int, chosen: Ints) -> Ints:
        """For each viewer and time, a row of the newest posts that they neither wrote nor chose earlier, and then 0s.

        Where `chosen` names posts, each viewer's choices must come together and in order of time.
        """
        return _newest(self._ids, self._authors, self._last_actor, viewers, times, chosen, count)


def find_replay_cases(scratch: Scratch, window: int) -> None:
    """One for each first action on someone else's post, if that is among the newest that the viewer hadn't touched."""
    newest = NewestPosts(scratch)
    for _ in viewer_groups(scratch):
        scratch.run(_CHOICES)
        for choices, posts in _choices(scratch, newest):
            is_chosen = posts == choices["post"][:, None]
            ranks = np.where(is_chosen.any(axis=1), is_chosen.argmax(axis=1), -1)
            found = {**choices, "rank": ranks, "size": np.count_nonzero(posts, axis=1)}
            scratch.run_on(found, "INSERT INTO choices FROM given WHERE rank >= 0 AND size > 1")
        scratch.run(script("replay_cases"), window=window)


def replay_posts(scratch: Scratch, cases: Ints, ranks: Ints) -> Ints:
    """The post at each of these ranks, in the case with each of these IDs."""
    order, found = cases.argsort(), np.zeros(len(cases), np.int64)
    ascending, newest = cases[order], NewestPosts(scratch)
    for _ in viewer_groups(scratch):
        for choices, posts in _choices(scratch, newest):
            starts = ascending.searchsorted(choices["id"])
            counts = ascending.searchsorted(choices["id"], "right") - starts
            rows = order[np.repeat(starts - counts.cumsum() + counts, counts) + np.arange(counts.sum())]
            found[rows] = posts[np.repeat(np.arange(len(posts)), counts), ranks[rows]]
    return found


def _choices(scratch: Scratch, newest: NewestPosts) -> Iterator[tuple[Columns, Ints]]:
    """The first actions of the current group of viewers, each with the posts among which it chose."""
    for batch in scratch.batches(_FIRST_ACTIONS, _CHOICES_AT_ONCE):
        choices = as_columns(batch)
        yield choices, newest.before(choices["viewer"], choices["time"], CANDIDATES, choices["post"])


@compiled
def _newest(ids: Ints, authors: Ints, last_actor: Ints, viewers: Ints, times: Ints, chosen: Ints, count: int) -> Ints:
    posts = np.zeros((len(viewers), count), np.int64)
    for row, viewer in enumerate(viewers):
        end, found = np.searchsorted(ids, (times[row] - EPOCH) << TIME_SHIFT), 0
        for at in range(end - 1, max(end - _FURTHEST * count, 0) - 1, -1):
            if authors[at] != viewer and last_actor[at] != viewer:
                posts[row, found] = ids[at]
                found += 1
                if found == count:
                    break
        if chosen[row]:
            last_actor[find(ids, chosen[row])] = viewer
    return posts
